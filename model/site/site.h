#pragma once

#include "model/plan/plan.h"
#include "model/site/profile.h"

namespace meshplan {

/// Where a plan is to run. The default stands for NVIDIA's reference system of the plan's GPU.
struct Site {
    Profile profile = noProfile();
    /// Measured over estimated step time on this cluster, by GPU id.
    std::map<std::string, double> timeFactors;

    /// How many neighbouring ranks of this plan NVLink can join.
    [[nodiscard]] int nvlinkDomain(const Plan& plan) const {
        const bool spansNodes = plan.gpu->isRackScale() || profile.nvlinkDomain > plan.gpusPerNode();
        if (spansNodes)
            return profile.nvlinkDomain.value_or(plan.gpu->nvlinkDomain);
        return std::min(profile.nvlinkDomain.value_or(maxGpus), plan.ranksPerNode());
    }
};

} // namespace meshplan
