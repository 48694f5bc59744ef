#pragma once

#include "model/cluster/slurm/jobstate.h"

#include <array>

namespace meshplan {

/// A way in which Slurm itself ends a job: the line that it writes into the log, and the state that it gives.
struct SlurmEnding {
    std::string_view pattern; ///< valid for both grep -E and PCRE
    JobState::Kind state;
};

inline constexpr SlurmEnding endedByHostMemory{"Detected [0-9]+ oom[-_]kill event", JobState::OutOfMemory};
inline constexpr SlurmEnding endedByTimeLimit{"CANCELLED AT .* DUE TO TIME LIMIT", JobState::TimedOut};
inline constexpr SlurmEnding endedByPreemption{"DUE TO PREEMPTION", JobState::Preempted};
inline constexpr SlurmEnding endedByNodeFailure{"DUE TO NODE FAILURE", JobState::NodeFailed};

/// Those for which Slurm writes that it has cancelled the job.
inline constexpr std::array slurmCancellations{endedByTimeLimit, endedByPreemption, endedByNodeFailure};

// Other lines of Slurm's in a log, as patterns of the same kind.
inline constexpr std::string_view requeued = "CANCELLED AT .* DUE TO JOB REQUEUE";
inline constexpr std::string_view taskOutOfMemory = "srun: error: .* Out Of Memory";
/// Its group is the node. The line that cancels the job names only the node of the batch script.
inline constexpr std::string_view failedNode = "error: Node failure on ([^ ]+)";
/// Its first groups are the node and the tasks. Tasks that Slurm terminated or killed do not match.
inline constexpr std::string_view failedTasks =
    "srun: error: ([^ :]+): tasks? ([-0-9,]+): (Exited with exit code|Aborted|Segmentation fault|Bus error)";

// A trainer's lines that would only come again after a restart.
inline constexpr std::string_view lossIsNotANumber = "loss: +-?(nan|NAN|NaN|inf|INF)( |$)";
inline constexpr auto hopelessFailures = std::to_array<std::string_view>(
    {lossIsNotANumber, "[Ff]ound (NaN|Inf) in", R"(Unexpected result (tensor\()?-?(nan|inf))", "OutOfMemoryError",
     "(CUDA|Cuda|cuda).* '?out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "srun: error: .* Out Of Memory"});

/// The reason that Slurm gives when it could not even open a job's log.
inline constexpr std::string_view launchFailureReason = "JobLaunchFailure";

} // namespace meshplan
