#pragma once

#include "model/cluster/cluster.h"
#include "model/job/job.h"

namespace meshplan {

struct Preflight {
    std::string jobDir;        ///< the profile's, spelled out
    std::string expectedStart; ///< as Slurm words it; may be empty
    std::string warning;
};

/// Checks that the image, mounts, data, runtime and job folder are there, and asks Slurm without queueing anything.
/// Throws a ClusterError that lists all that is wrong.
Preflight preflight(Cluster& cluster, const Plan& plan, const std::vector<JobFile>& files);

/// Uploads the job to `folder` and runs its submit.sh, which goes on even if the link drops.
Reply sendJob(Cluster& cluster, const std::vector<JobFile>& files, const std::string& folder, const std::string& tag);

} // namespace meshplan
