#pragma once

#include "model/cluster/slurm/status.h"
#include "model/job/job.h"

namespace meshplan {

/// What a checkpoint folder holds; of several seeds' folders, the most that any holds.
enum class FolderContent : std::uint8_t { Nothing, RecordOnly, Checkpoints };

/// What to do with checkpoints that have no record of their training.
enum class Unrecorded : std::uint8_t { Refuse, Adopt };

/// The checkpoint folder has such checkpoints, and nothing else is wrong.
class ConsentNeeded : public ClusterError {
public:
    using ClusterError::ClusterError;
};

struct Preflight {
    std::string jobDir;        ///< the profile's, spelled out
    std::string expectedStart; ///< as Slurm words it; may be empty
    std::string warning;
    Strings data; ///< sentences on what the first records of the plan's files hold
    FolderContent content = FolderContent::Nothing;
};

/// Checks that the image, mounts, data, runtime and job folder are there and that the checkpoint folder is free for
/// this training, and asks Slurm without queueing anything. Throws a ClusterError that lists all that is wrong.
Preflight preflight(Cluster& cluster, const Plan& plan, const std::vector<JobFile>& files,
                    Unrecorded unrecorded = Unrecorded::Refuse);

/// Uploads the job to `folder` and runs its submit.sh, which goes on even if the link drops.
RunStatus sendJob(Cluster& cluster, const std::vector<JobFile>& files, const std::string& folder,
                  const std::string& tag, Unrecorded unrecorded);

} // namespace meshplan
