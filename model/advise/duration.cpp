#include "model/advise/duration.h"

#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "model/site/timelimit.h"

#include <cmath>

namespace meshplan {
namespace {

/// Own training stops early, to save. Starting up, saving and validating are not counted.
double stepsInOneJob(const Plan& plan, const Profile& profile, double stepSeconds) {
    const long long seconds = profile.timeLimit.seconds - (plan.isBenchmark() ? 0 : profile.signalSeconds);
    return std::floor(double(seconds) / stepSeconds);
}

/// A job also ends at each multiple of steps_per_job, however early. Infinite if no job finishes a step.
double jobsFor(const Plan& plan, double steps, double stepsInJob) {
    if (stepsInJob < 1)
        return std::numeric_limits<double>::infinity();
    const double part = plan.stepsPerJob ? *plan.stepsPerJob : steps;
    return std::floor(steps / part) * std::ceil(part / stepsInJob) + std::ceil(std::fmod(steps, part) / stepsInJob);
}

double longestChain() {
    return planTable().at("chain").high;
}

} // namespace

std::optional<Issue> timeLimitIssue(const Plan& plan, const Site& site, const Estimate& estimate) {
    if (site.profile.timeLimit.seconds == 0)
        return std::nullopt;
    const double stepsInJob = stepsInOneJob(plan, site.profile, estimate.stepSeconds);
    const std::string limit =
        fmt::format("the profile's time_limit of {} ({})", describeDuration(double(site.profile.timeLimit.seconds)),
                    formatTimeLimit(site.profile.timeLimit.seconds));
    if (plan.isBenchmark()) {
        if (plan.steps <= stepsInJob)
            return std::nullopt;
        return Issue{
            timeLimitRule,
            Severity::Warning,
            {"steps"},
            fmt::format(
                "The benchmark takes about {}, so Slurm would stop it at {}. Run fewer steps, or raise time_limit.",
                describeDuration(plan.steps * estimate.stepSeconds), limit)};
    }
    // Where steps_per_job ends the chain early on purpose, only the steps up to there count.
    const double steps =
        std::min(1.0 * plan.steps - plan.startStep, 1.0 * plan.chain * plan.stepsPerJob.value_or(plan.steps));
    const double jobs = jobsFor(plan, steps, stepsInJob);
    if (jobs <= plan.chain)
        return std::nullopt;
    const std::string needed = jobs > longestChain()
                                   ? fmt::format("more than the {} jobs that a chain can have", longestChain())
                                   : fmt::format("at least {} jobs", jobs);
    return Issue{timeLimitRule,
                 Severity::Warning,
                 {"chain"},
                 fmt::format("Training takes about {}. Under {} that needs {}, but the plan queues {}. Raise {}, or "
                             "continue the run later with 'meshplan-cli resume RUN'.",
                             describeDuration(steps * estimate.stepSeconds), limit, needed, plan.chain,
                             jobs > longestChain() ? "time_limit" : "chain or time_limit")};
}

std::vector<Fix> timeLimitFixes(const Plan& plan, const Site& site, const Estimate& estimate) {
    const double slowSteps = stepsInOneJob(plan, site.profile, estimate.stepSeconds / (1 - estimate.timeError));
    Json set = Json::object();
    if (plan.isBenchmark()) {
        if (slowSteps < 1)
            return {};
        set["steps"] = std::llround(slowSteps);
    } else {
        const double steps = plan.steps - plan.startStep;
        if (jobsFor(plan, steps, stepsInOneJob(plan, site.profile, estimate.stepSeconds)) > longestChain())
            return {};
        set["chain"] = std::llround(std::min(jobsFor(plan, steps, slowSteps), longestChain()));
    }
    if (countErrors(changed(plan, set), site) > countErrors(plan, site))
        return {};
    return {{"Use " + describeChanges(set), set}};
}

} // namespace meshplan
