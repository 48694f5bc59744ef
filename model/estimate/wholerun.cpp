#include "model/estimate/wholerun.h"

#include "model/blocks/blocks.h"
#include "model/estimate/estimate.h"
#include "model/plan/learning.h"

#include <cmath>

namespace meshplan {
namespace {

// Allowances, which docs/estimates.md gives the sources of.
constexpr double leastStartSeconds = 180;
constexpr double imageSeconds = 600; ///< to fetch the container, once
constexpr double leastSaveSeconds = 30;
constexpr double leastHangSeconds = 300;
constexpr double leastFirstStepSeconds = 1800;     ///< a container image may have to be fetched
constexpr double longestUnsavedSeconds = 4 * 3600; ///< preemption and mistakes are not in the failure rate
constexpr double forwardShare = 1.0 / 3;
constexpr double weightBytes = 2;
constexpr double referenceTokens = 1e9;
constexpr int otherJobs = 4; ///< the steps before and after training

double checkpointBytes(const Resolved& plan) {
    const Architecture& architecture = plan.architecture();
    double trained = parameterCount(*plan.model);
    if (plan.task == Task::Lora) // two thin matrices on each linear layer, with about this width in all
        trained = 1.0 * architecture.layers * plan.loraRank() * (7.0 * architecture.hidden + 3.0 * architecture.ffn);
    return trained * (weightBytes + 4 + plan.optimizer.momentBytes);
}

double withTwoDigits(double number) {
    const double unit = std::pow(10, std::max(0.0, std::floor(std::log10(number)) - 1));
    return std::floor(number / unit) * unit;
}

/// Young's interval, which makes the sum of saving and of lost work the least.
int bestSaveInterval(double saveSeconds, double failuresPerSecond, double stepSeconds) {
    double seconds = longestUnsavedSeconds;
    if (failuresPerSecond > 0)
        seconds = std::min(seconds, std::sqrt(2 * saveSeconds / failuresPerSecond));
    return int(withTwoDigits(std::clamp<double>(seconds / stepSeconds, 1, maxSteps)));
}

/// A job also ends at each multiple of steps_per_job, however early.
double jobsFor(const Plan& plan, double steps, double stepsInJob) {
    if (stepsInJob < 1)
        return std::numeric_limits<double>::infinity();
    const double part = plan.stepsPerJob ? *plan.stepsPerJob : steps;
    return std::floor(steps / part) * std::ceil(part / stepsInJob) + std::ceil(std::fmod(steps, part) / stepsInJob);
}

double stepsInOneJob(const Profile& profile, const WholeRun& run, double secondsPerStep) {
    if (profile.timeLimit.seconds == 0)
        return run.steps;
    const auto untilWarning = double(profile.timeLimit.seconds - profile.signalSeconds);
    // Whoever sets so short a limit knows that their jobs start more quickly than the allowance.
    return std::floor(std::max(untilWarning - run.startSeconds, untilWarning / 2) / secondsPerStep);
}

int jobsToQueue(const Plan& plan, const Profile& profile, double jobsNeeded) {
    if (plan.givenChain)
        return *plan.givenChain;
    if (plan.countsSteps())
        return 1;
    const int seeds = std::max(1, int(plan.seeds.size()));
    const int room = profile.maxJobs ? std::max(1, *profile.maxJobs / seeds - otherJobs) : maxChain;
    return int(std::min<double>({jobsNeeded, double(room), maxChain}));
}

double storageBytes(const Resolved& plan, const WholeRun& run, double saves) {
    const double modelBytes = weightBytes * parameterCount(*plan.model);
    // An old checkpoint goes only once the next is complete.
    const double kept = plan.keepCheckpoints == allCheckpoints ? saves : std::min(saves, plan.keepCheckpoints + 1.0);
    const double exportBytes = plan.weights.exportedAs == Export::HuggingFace ? modelBytes : 0;
    const double importBytes = plan.weights.areImported() ? 2 * modelBytes : 0; // the download and its conversion
    return importBytes + std::max<double>(1, double(plan.seeds.size())) * (kept * run.checkpointBytes + exportBytes);
}

/// A rate that the profile states holds. Two nodes do not show what a file system can take from many, so beyond them a
/// measured rate grows only up to the default.
double storageGbPerSecond(const Plan& plan, const Site& site) {
    const double stated = site.profile.storageGbPerSecond;
    const std::optional<MeasuredRates>& measured = site.calibrationOf(*plan.gpu).measured;
    if (!measured || stated != Profile().storageGbPerSecond)
        return stated;
    return std::min(plan.nodes() * measured->nodeWriteGbPerSecond,
                    std::max(stated, 2 * measured->nodeWriteGbPerSecond));
}

WholeRun training(const Resolved& plan, const Site& site, double steps, double stepSeconds) {
    const Profile& profile = site.profile;
    WholeRun run{.steps = steps, .checkpointBytes = checkpointBytes(plan)};
    const double bytesPerSecond = 1e9 * storageGbPerSecond(plan, site);
    const double failuresPerSecond = profile.failuresPerGpuHour * plan.gpus() / 3600;
    run.saveSeconds = leastSaveSeconds + run.checkpointBytes / bytesPerSecond;
    run.startSeconds = leastStartSeconds + run.checkpointBytes / bytesPerSecond;
    run.saveInterval =
        plan.givenCheckpointInterval.value_or(bestSaveInterval(run.saveSeconds, failuresPerSecond, stepSeconds));

    // A benchmark with a token budget stands for the training that the plan would be on the user's data.
    Plan onOwnData = plan.asked();
    onOwnData.givenData = {"/"};
    onOwnData.givenSteps = int(std::min<double>(steps, maxSteps));
    const Learning learning(onOwnData);
    const double validationSeconds = double(learning.evalBatches) * forwardShare * stepSeconds;
    const double secondsPerStep =
        stepSeconds + validationSeconds / double(learning.evalInterval) + run.saveSeconds / run.saveInterval;
    run.jobsNeeded = jobsFor(plan, steps, stepsInOneJob(profile, run, secondsPerStep));
    run.jobs = jobsToQueue(plan, profile, run.jobsNeeded);

    const double jobs = std::min(run.jobsNeeded, steps);
    const double saves = std::floor(steps / run.saveInterval) + jobs;
    const double unbrokenSeconds = imageSeconds + steps * secondsPerStep + jobs * (run.startSeconds + run.saveSeconds);
    const double lostSeconds = steps * secondsPerStep / saves / 2 + leastHangSeconds + run.startSeconds;
    run.seconds = unbrokenSeconds * (1 + failuresPerSecond * lostSeconds);
    run.goodput = steps * stepSeconds / run.seconds;
    run.storageBytes = storageBytes(plan, run, saves);
    return run;
}

} // namespace

WholeRun wholeRun(const Plan& plan, const Site& site, double stepSeconds) {
    if (plan.isBenchmark())
        return {.steps = double(plan.steps()), .seconds = plan.steps() * stepSeconds};
    const double steps = plan.countsSteps() ? std::ceil(referenceTokens / double(plan.globalBatch()) / plan.seqLen())
                                            : std::max(1, plan.steps() - plan.startStep);
    return training(resolve(plan), site, steps, stepSeconds);
}

WholeRun pricedRun(const Plan& plan, const Site& site, double stepSeconds) {
    const std::optional<double> steps = plan.stepsForBudget();
    if (steps && (plan.isBenchmark() || !plan.budgetSetsSteps))
        return training(resolve(plan), site, *steps, stepSeconds);
    return wholeRun(plan, site, stepSeconds);
}

Resolved resolveOn(const Plan& plan, const Site& site) {
    Resolved resolved = resolve(plan);
    const std::optional<Estimate> figures = estimate(plan, site);
    if (plan.isBenchmark() || !figures)
        return resolved;
    const double stepSeconds = figures->stepSeconds;
    const WholeRun run = wholeRun(plan, site, stepSeconds);
    Resolved::Pace& pace = resolved.pace;
    pace = {.jobs = run.jobs, .saveInterval = run.saveInterval, .saveSeconds = run.saveSeconds};

    double quietSeconds = leastHangSeconds + 10 * stepSeconds + 3 * run.saveSeconds;
    if (!site.profile.entryPoint.empty()) // it gives no sign of life while it validates
        quietSeconds += double(Learning(plan).evalBatches) * stepSeconds;
    pace.hangSeconds = site.profile.hangSeconds ? *site.profile.hangSeconds : quietSeconds;
    pace.firstStepSeconds = leastFirstStepSeconds + 3 * run.startSeconds + pace.hangSeconds;

    if (plan.givenChain)
        return resolved;
    pace.mostSeconds = ceilingOverEstimate * run.seconds;
    if (plan.countsSteps()) {
        const double onceSeconds = imageSeconds + run.startSeconds + run.saveSeconds;
        pace.mostSeconds = ceilingOverEstimate * onceSeconds;
        pace.mostSecondsPerCountedStep = ceilingOverEstimate * run.seconds / run.steps;
    }
    return resolved;
}

} // namespace meshplan
