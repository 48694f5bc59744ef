#include "model/runs/run.h"

#include "model/base/errors.h"
#include "model/plan/planfile.h"

#include <set>

namespace meshplan {
namespace {

/// Whether what was seen of a job earlier says more than a poll made after Slurm has forgotten it.
bool saysMore(const JobStatus& earlier, const JobStatus& polled) {
    if (polled.source == StateSource::Queue || !earlier.state.isFinal() || earlier.state == JobState::Unknown)
        return false;
    // Only the queue gives a reason, and accounting may lag behind it.
    if (polled.state == earlier.state || !polled.state.isFinal())
        return true;
    // A job's files cannot tell one failure from another, but do show that it was requeued and then succeeded.
    return polled.source != StateSource::Accounting && polled.state != JobState::Completed;
}

/// How much a job says about its run, the least first.
enum class Relevance : std::uint8_t { Spare, Completed, Cancelled, Failed, Waiting, Live };

Relevance relevanceOf(const JobStatus& job, bool hasTrainingFinished) {
    if (!job.state.isFinal())
        return job.state == JobState::Pending ? Relevance::Waiting : Relevance::Live;
    if (job.state == JobState::Cancelled || job.state == JobState::Unknown) {
        // A chain cancels the jobs that it does not need, and Slurm forgets those that ended long ago.
        const bool isSpare = hasTrainingFinished && (job.trains() || job.state == JobState::Unknown);
        return isSpare ? Relevance::Spare : Relevance::Cancelled;
    }
    return job.state == JobState::Completed ? Relevance::Completed : Relevance::Failed;
}

/// Of completed jobs the last, and of any others the first.
const JobStatus* mostTelling(const std::vector<JobStatus>& jobs, bool hasTrainingFinished,
                             bool (*counts)(const JobStatus&)) {
    const JobStatus* chosen = nullptr;
    Relevance best = Relevance::Spare;
    for (const JobStatus& job : jobs) {
        const Relevance relevance = relevanceOf(job, hasTrainingFinished);
        const bool isLaterCompletion = relevance == Relevance::Completed && best == Relevance::Completed;
        if (counts(job) && (chosen == nullptr || relevance > best || isLaterCompletion)) {
            chosen = &job;
            best = relevance;
        }
    }
    return chosen;
}

} // namespace

Plan Run::plan() const {
    return parsePlan(parseYaml(planText));
}

std::optional<Plan> Run::readablePlan() const {
    try {
        return plan();
    } catch (const InputError&) {
        return std::nullopt;
    }
}

int Run::seedCount() const {
    return std::max(1, int(parseYaml(planText).value.value("seeds", Json()).size()));
}

Profile Run::profile() const {
    return parseProfile(parseYaml(profileText), cluster);
}

const JobStatus* Run::currentJob() const {
    return mostTelling(jobs, finished, [](const JobStatus&) { return true; });
}

const JobStatus* Run::trainingJob() const {
    return mostTelling(jobs, finished, [](const JobStatus& job) { return job.trains(); });
}

std::string Run::outcome() const {
    if (state == JobState::Completed && isMeasurement())
        return measuredRates.empty() ? "measured nothing" : "measured";
    if (state == JobState::Completed && isExport())
        return "exported";
    if (state == JobState::Completed)
        return finished ? "training finished" : "stopped before the last step";
    if (!diagnosis.cause.empty() && isOver())
        return diagnosis.cause;
    const JobStatus* job = currentJob();
    const std::string step = jobs.size() > 1 ? job->step : "";
    return step + (step.empty() || reason.empty() ? "" : ": ") + reason;
}

void Run::update(const RunStatus& status, int seeds) {
    if (status.outcome == Outcome::Abandoned) {
        state = JobState::NotSubmitted;
        reason = status.message.empty() ? "the submission was interrupted, and nothing was left in the queue"
                                        : status.message;
        return;
    }
    if (status.jobs.empty())
        return;
    const std::vector<JobStatus> earlier = std::exchange(jobs, status.jobs);
    for (size_t i = 0; i < std::min(jobs.size(), earlier.size()); ++i) {
        if (saysMore(earlier[i], jobs[i])) {
            jobs[i].state = earlier[i].state;
            jobs[i].reason = earlier[i].reason;
        }
    }
    if (status.outcome == Outcome::Submitted)
        finished = status.finishedSeeds >= seeds;
    state = currentJob()->state;
    reason = status.outcome == Outcome::Unreadable ? "its folder cannot be read on the cluster" : currentJob()->reason;
    if (!isOver())
        diagnosis = {};
    // A job that has ended can be requeued for as long as the queue lists it.
    watched = !isOver() || std::ranges::contains(jobs, StateSource::Queue, &JobStatus::source);
}

std::map<std::string, std::string> trialWinners(const std::vector<Run>& runs) {
    std::map<std::string, const Run*> fastest;
    std::set<std::string> open;
    for (const Run& run : runs) {
        if (!run.isOver())
            open.insert(run.trial);
        if (run.trial.empty() || run.state != JobState::Completed || run.measuredSeconds <= 0)
            continue;
        const Run*& best = fastest[run.trial];
        best = best == nullptr || run.measuredSeconds < best->measuredSeconds ? &run : best;
    }
    std::map<std::string, std::string> winners;
    for (const auto& [trial, run] : fastest)
        if (!open.contains(trial))
            winners[trial] = run->id;
    return winners;
}

} // namespace meshplan
