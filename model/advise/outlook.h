#pragma once

#include "model/estimate/estimate.h"

namespace meshplan {

/// What submitting a plan commits its user to.
struct Outlook {
    Outlook(const Plan& plan, const Site& site, const Estimate& estimate);

    /// "at most 1,200 GPU-hours" and the like; empty if the run does not renew itself.
    [[nodiscard]] std::string describeCeiling() const;
    /// Sentences on the chain, the checkpoints, the storage and the ceiling; empty for a benchmark.
    [[nodiscard]] std::string describe() const;
    [[nodiscard]] Json json() const;

    WholeRun run;
    double goodput = 1; ///< of the run that days and cost are given for
    bool isBenchmark = true;
    bool countsSteps = false;
    int lastStep = 0;
    std::optional<double> mostGpuHours; ///< over all seeds; for a billion tokens, if the job counts its steps
};

std::string describeGpuHours(double hours);

} // namespace meshplan
