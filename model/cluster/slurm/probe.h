#pragma once

#include "model/cluster/cluster.h"

namespace meshplan {

/// What a cluster says of itself.
struct ClusterFacts {
    struct Partition {
        std::string name;
        bool isDefault = false;
        long long maxSeconds = 0;
        int nodes = 0;
        int gpusPerNode = 0;
        std::string gpuType;
        std::string gpu; ///< the catalogue's id, if its type or features name one
    };

    std::string slurmVersion;
    std::vector<Partition> partitions;
    std::string missingPartition; ///< the one that the profile names, if the cluster has no such partition
    Strings accounts;
    bool pyxis = false;
    bool apptainer = false;

    [[nodiscard]] std::string summary() const;
};

ClusterFacts probe(Cluster& cluster);
ClusterFacts parseFacts(std::string_view output);

/// `profile` with the limits of its partition. A partition is chosen only if it names none; a runtime that cannot work
/// is replaced.
Profile filledFrom(Profile profile, const ClusterFacts& facts);

/// The catalogue's id for a GPU that Slurm or the driver names; empty if the name leaves it open.
std::string gpuNamedIn(const std::string& text);

} // namespace meshplan
