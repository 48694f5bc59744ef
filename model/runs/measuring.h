#pragma once

#include "model/runs/tracker.h"

namespace meshplan {

/// Each is absent where the cluster decides.
struct MeasureRequest {
    std::optional<int> nodes; ///< two, unless the partition has one
    std::optional<int> gpusPerNode;
};

/// Queues the job that times the cluster's GPUs, links and storage, as a run of its own. The profile's partition is
/// looked up if the profile does not say what its nodes hold. Throws as submit() does.
Submission submitMeasurement(History& history, Cluster& cluster, const MeasureRequest& request = {});

} // namespace meshplan
