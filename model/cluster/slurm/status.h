#pragma once

#include "model/cluster/cluster.h"
#include "model/cluster/slurm/jobstate.h"
#include "model/job/job.h"

namespace meshplan {

/// Where a job's state comes from, the least trusted first.
enum class StateSource : std::uint8_t { None, Files, Accounting, Queue };

struct JobStatus {
    std::string step;
    long long id = 0;
    JobState state = JobState::Pending;
    std::string reason;
    StateSource source = StateSource::None; ///< in the latest poll; the history does not keep it

    [[nodiscard]] bool trains() const { return step.starts_with(trainingStepName); }
};

struct RunLocation {
    std::string tag;
    std::string folder;               ///< of the job
    bool settle = false;              ///< its submitter is gone, so an open outcome is to be decided now
    std::vector<JobStatus> knownJobs; ///< to ask Slurm about if the folder cannot be read

    [[nodiscard]] std::string logOf(const std::string& step) const {
        return folder + "/runs/" + tag + "/" + step + ".log";
    }
};

/// What became of a submission, as its folder tells.
enum class Outcome : std::uint8_t {
    Open, ///< submit.sh has not decided
    Submitted,
    Abandoned,
    Unreadable, ///< it was submitted, but its folder is out of reach
};

struct RunStatus {
    Outcome outcome = Outcome::Open;
    std::vector<JobStatus> jobs;
    int finishedSeeds = 0;
    std::string message; ///< submit.sh's errors
};

/// The state of all these runs from one squeue call, then sacct, then what their scripts left behind. A job is
/// matched by its id and its name, because Slurm uses ids again. It also finishes what an interrupted submission left
/// open: it releases a complete run, and cancels the jobs of an abandoned one.
std::map<std::string, RunStatus> pollRuns(Cluster& cluster, const std::vector<RunLocation>& runs);
std::map<std::string, RunStatus> parseStatus(std::string_view output);

/// Cancels those of these freshly polled jobs that the queue lists as live, and returns their ids. It goes from the
/// last job back, so that none starts in the meantime.
std::vector<long long> cancelJobs(Cluster& cluster, const std::vector<JobStatus>& jobs);

struct LogPiece {
    std::string text;
    long long start = 0;
    long long fileSize = 0;
};

/// Up to `most` bytes from `offset` on; a negative offset means the file's last `most` bytes.
LogPiece readLog(Cluster& cluster, const std::string& path, long long offset, long long most);

} // namespace meshplan
