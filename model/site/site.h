#pragma once

#include "model/plan/plan.h"
#include "model/site/calibration.h"
#include "model/site/profile.h"

namespace meshplan {

/// Where a plan is to run. The default stands for NVIDIA's reference system of the plan's GPU.
struct Site {
    Profile profile = noProfile();
    std::map<std::string, Calibration> calibrations; ///< by GPU id

    /// A blank one if nothing has been learned of that GPU.
    [[nodiscard]] const Calibration& calibrationOf(const Gpu& gpu) const {
        static const Calibration blank;
        const auto found = calibrations.find(gpu.id);
        return found == calibrations.end() ? blank : found->second;
    }

    /// How many neighbouring ranks of this plan NVLink can join.
    [[nodiscard]] int nvlinkDomain(const Plan& plan) const {
        const bool spansNodes = plan.gpu->isRackScale() || profile.nvlinkDomain > plan.gpusPerNode();
        if (spansNodes)
            return profile.nvlinkDomain.value_or(plan.gpu->nvlinkDomain);
        const int usual = plan.gpu->isPcieCard() ? plan.gpu->nvlinkDomain : maxGpus;
        return std::min(profile.nvlinkDomain.value_or(usual), plan.ranksPerNode());
    }
};

} // namespace meshplan
