#pragma once

#include "model/blocks/constants.h"
#include "model/site/site.h"

namespace meshplan {

/// The step times between which about four runs in five lie.
struct StepRange {
    double fastSeconds = 0;
    double likelySeconds = 0;
    double slowSeconds = 0;

    /// As in "-8 to +15 %".
    [[nodiscard]] std::string describe() const;
};

/// Estimates the plan again with each uncertain side of the site faster and slower, so the range is wide where the plan
/// leans on what is little known. All zero if the plan's sizes define no layout.
StepRange stepRange(const Plan& plan, const Site& site, const Constants& constants = builtInConstants());

} // namespace meshplan
