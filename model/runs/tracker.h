#pragma once

#include "model/cluster/slurm/submission.h"
#include "model/runs/history.h"
#include "model/runs/logins.h"

namespace meshplan {

struct Submission {
    Run run;
    Preflight checked;
    std::string outlook; ///< sentences on what a training will take

    [[nodiscard]] std::string summary() const;
};

struct SubmitOptions {
    std::string trial;
    Unrecorded unrecorded = Unrecorded::Refuse;
    bool resumes = false; ///< so the checkpoint folder must be one that a run has used
};

/// All the checks of submit(), with nothing recorded or queued.
Preflight checkSubmission(Cluster& cluster, const Plan& plan, const Site& site, const SubmitOptions& options);

/// Checks, records and sends a job. Whatever fails, and wherever this process dies, refresh() later finds what was
/// really queued. Throws an InputError for an invalid plan and a ClusterError for a refusal or a lost link.
Submission submit(History& history, Cluster& cluster, const Plan& plan, const Site& site,
                  const SubmitOptions& options = {});

/// The second half of submit(), for files that have been checked.
Submission recordAndSend(History& history, Cluster& cluster, const Plan& plan, const std::vector<JobFile>& files,
                         const Preflight& checked, const SubmitOptions& options);

inline constexpr int trialSteps = 20;

/// The changes that make `plan` a short benchmark of its layout.
Json trialChanges(const Plan& plan, int steps = trialSteps);

/// Submits each plan as a short benchmark of one trial. If one fails, the error names those that were queued.
std::vector<Submission> submitTrial(History& history, Cluster& cluster, const std::vector<Plan>& plans,
                                    const Site& site, int steps = trialSteps);

/// Brings `runs`, which are all on `cluster`, up to date in the history, and reads the logs of those that have ended.
void refresh(History& history, Cluster& cluster, const std::vector<Run>& runs);

struct Cancellation {
    Run run;
    std::vector<long long> jobs; ///< those that were live
};

/// Asks the queue, whatever the history says of the run.
Cancellation cancel(History& history, Cluster& cluster, const Run& run);

/// Records the log of an earlier job of `plan`, so that it calibrates the cluster.
Run importLog(History& history, const Profile& profile, const Plan& plan, const Path& log);
/// The same for a step time from anywhere. Throws an InputError for one that the plan cannot have taken.
Run recordStepTime(History& history, const Profile& profile, const Plan& plan, double stepSeconds);

} // namespace meshplan
