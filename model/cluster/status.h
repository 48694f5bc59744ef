#pragma once

#include "model/cluster/cluster.h"

namespace meshplan {

struct JobStatus {
    std::string step;
    long long id = 0;
    std::string state = "PENDING"; ///< Slurm's word, or UNKNOWN
    std::string reason;
};

bool isFinalState(std::string_view state);

struct RunLocation {
    std::string tag;
    std::string folder;  ///< of the job
    bool settle = false; ///< its submitter is gone, so an open outcome is to be decided now

    [[nodiscard]] std::string logOf(const std::string& step) const {
        return folder + "/runs/" + tag + "/" + step + ".log";
    }
};

struct RunStatus {
    std::string outcome; ///< submitted, abandoned, or empty while submit.sh has not decided
    std::vector<JobStatus> jobs;
    int finishedSeeds = 0;
    std::string message; ///< submit.sh's errors
};

/// The state of all these runs from one squeue call, then sacct, then what their scripts left behind. It also finishes
/// what an interrupted submission left open: it releases a complete run, and cancels the jobs of an abandoned one.
std::map<std::string, RunStatus> pollRuns(Cluster& cluster, const std::vector<RunLocation>& runs);
std::map<std::string, RunStatus> parseStatus(std::string_view output);

/// From the last job back, so that none starts in the meantime.
void cancelJobs(Cluster& cluster, const std::vector<JobStatus>& jobs);

struct LogPiece {
    std::string text;
    long long start = 0;
    long long fileSize = 0;
};

/// Up to `most` bytes from `offset` on; a negative offset means the file's last `most` bytes.
LogPiece readLog(Cluster& cluster, const std::string& path, long long offset, long long most);

} // namespace meshplan
