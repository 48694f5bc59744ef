#include "model/runs/run.h"

#include "model/plan/planfile.h"

#include <set>

namespace meshplan {

Plan Run::plan() const {
    return parsePlan(parseYaml(planText));
}

Profile Run::profile() const {
    return parseProfile(parseYaml(profileText), cluster);
}

const JobStatus* Run::currentJob() const {
    // Jobs that were cancelled after the training had finished were only spare.
    const auto weight = [&](const JobStatus& job) {
        if (!isFinalState(job.state))
            return job.state == "PENDING" ? 4 : 5;
        if (job.state == "CANCELLED" || job.state == "UNKNOWN")
            return finished ? 0 : 2;
        return job.state == "COMPLETED" ? 1 : 3;
    };
    const JobStatus* chosen = nullptr;
    for (const JobStatus& job : jobs)
        if (chosen == nullptr || weight(job) > weight(*chosen) || (weight(job) == 1 && weight(*chosen) == 1))
            chosen = &job;
    return chosen;
}

std::string Run::outcome() const {
    if (state == "COMPLETED")
        return finished ? "training finished" : "stopped before the last step";
    if (!diagnosis.empty() && isOver())
        return diagnosis;
    const JobStatus* job = currentJob();
    const std::string step = jobs.size() > 1 ? job->step : "";
    return step + (step.empty() || reason.empty() ? "" : ": ") + reason;
}

void Run::update(const RunStatus& status, int seeds) {
    if (status.outcome == "abandoned") {
        state = notSubmitted;
        reason = status.message.empty() ? "the submission was interrupted, and nothing was left in the queue"
                                        : status.message;
    }
    if (status.outcome.empty() && state != submitting) {
        state = "UNKNOWN";
        reason = "its folder is gone from the cluster";
    }
    if (status.outcome != "submitted" || status.jobs.empty())
        return;
    std::vector<JobStatus> known = std::exchange(jobs, status.jobs);
    for (size_t i = 0; i < std::min(jobs.size(), known.size()); ++i)
        if (jobs[i].state == "UNKNOWN" && isFinalState(known[i].state)) // Slurm has forgotten what we saw
            jobs[i] = known[i];
    finished = status.finishedSeeds >= seeds;
    state = currentJob()->state;
    reason = currentJob()->reason;
}

std::map<std::string, std::string> trialWinners(const std::vector<Run>& runs) {
    std::map<std::string, const Run*> fastest;
    std::set<std::string> open;
    for (const Run& run : runs) {
        if (!run.isOver())
            open.insert(run.trial);
        if (run.trial.empty() || run.state != "COMPLETED" || run.measuredSeconds <= 0)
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
