#include "model/advise/duration.h"

#include "model/estimate/steprange.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "model/site/timelimit.h"

#include <cmath>

namespace meshplan {
namespace {

std::string describeLimit(const Profile& profile) {
    return fmt::format("the profile's time_limit of {} ({})", describeDuration(double(profile.timeLimit.seconds)),
                       formatTimeLimit(profile.timeLimit.seconds));
}

std::optional<Issue> issueOfBenchmark(const Plan& plan, const Profile& profile, double stepSeconds) {
    const double seconds = plan.steps() * stepSeconds;
    if (seconds <= double(profile.timeLimit.seconds))
        return std::nullopt;
    return Issue{
        timeLimitRule,
        Severity::Warning,
        {"steps"},
        fmt::format("The benchmark takes about {}, so Slurm would stop it at {}. Run fewer steps, or raise time_limit.",
                    describeDuration(seconds), describeLimit(profile))};
}

} // namespace

std::optional<Issue> timeLimitIssue(const Plan& plan, const Site& site, const Estimate& estimate) {
    if (site.profile.timeLimit.seconds == 0)
        return std::nullopt;
    if (plan.isBenchmark())
        return issueOfBenchmark(plan, site.profile, estimate.stepSeconds);
    // Where steps_per_job ends the chain early on purpose, only the steps up to there count.
    Plan queued = plan;
    if (plan.givenChain && plan.stepsPerJob)
        queued.givenSteps =
            int(std::min<long long>(plan.steps(), plan.startStep + 1LL * *plan.givenChain * *plan.stepsPerJob));
    const WholeRun run = wholeRun(queued, site, estimate.stepSeconds);
    if (std::isinf(run.jobsNeeded))
        return Issue{timeLimitRule,
                     Severity::Warning,
                     {},
                     fmt::format("A step takes about {}, so no job would finish one under {}. Raise time_limit.",
                                 describeDuration(estimate.stepSeconds), describeLimit(site.profile))};
    if (!plan.givenChain || queued.countsSteps() || run.jobsNeeded <= run.jobs)
        return std::nullopt;
    return Issue{
        timeLimitRule,
        Severity::Warning,
        {"chain"},
        fmt::format("Training takes about {}. Under {} that needs at least {} jobs, but the plan queues {}. Raise "
                    "chain or time_limit, or continue the run later with 'meshplan-cli resume RUN'.",
                    describeDuration(run.seconds), describeLimit(site.profile), run.jobsNeeded, run.jobs)};
}

std::vector<Fix> timeLimitFixes(const Plan& plan, const Site& site, const Estimate& estimate) {
    const double slowStepSeconds = stepRange(plan, site).slowSeconds;
    if (plan.isBenchmark()) {
        const Json set = {
            {"steps", std::llround(std::floor(double(site.profile.timeLimit.seconds) / slowStepSeconds))}};
        if (set["steps"] < 1 || countErrors(changed(plan, set), site) > countErrors(plan, site))
            return {};
        return {{"Use " + describeChanges(set), set}};
    }
    if (std::isinf(wholeRun(plan, site, estimate.stepSeconds).jobsNeeded))
        return {};
    std::vector<Fix> fixes;
    if (const double jobs = wholeRun(plan, site, slowStepSeconds).jobsNeeded; jobs <= maxChain)
        fixes.push_back({fmt::format("Use chain {}", jobs), {{"chain", std::llround(jobs)}}});
    fixes.push_back({"Use chain auto, which renews itself", {{"chain", "auto"}}});
    return fixes;
}

} // namespace meshplan
