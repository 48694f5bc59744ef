#pragma once

#include "model/cluster/submission.h"
#include "model/runs/history.h"

namespace meshplan {

struct Submission {
    Run run;
    Preflight checked;

    [[nodiscard]] std::string summary() const;
};

/// Checks, records and sends a job. Whatever fails, and wherever this process dies, refresh() later finds what was
/// really queued. Throws an InputError for an invalid plan and a ClusterError for a refusal or a lost link.
Submission submit(History& history, Cluster& cluster, const Plan& plan, const Site& site,
                  const std::string& trial = "");

/// Submits each plan as a short benchmark of one trial.
std::vector<Submission> submitTrial(History& history, Cluster& cluster, const std::vector<Plan>& plans,
                                    const Site& site);

/// Brings `runs`, which are all on `cluster`, up to date in the history, and reads the logs of those that have ended.
void refresh(History& history, Cluster& cluster, const std::vector<Run>& runs);

Run cancel(History& history, Cluster& cluster, const Run& run);

/// Records the log of an earlier job of `plan`, so that it calibrates the cluster.
Run importLog(History& history, const Profile& profile, const Plan& plan, const Path& log);

/// The runs that one login can reach, by a key that says which login.
std::map<std::string, std::vector<Run>> byLogin(const std::vector<Run>& runs);
std::string loginOf(const Profile& profile);
/// The profile to reach a run with: the named one as it is now, if it still leads there, or else the run's own copy.
Profile profileFor(const Run& run);

} // namespace meshplan
