#pragma once

#include "model/blocks/constants.h"
#include "model/site/site.h"

namespace meshplan {

struct TimedPlan {
    Plan plan;
    double stepSeconds = 0;
};

/// The likeliest account of how a cluster differs from the constants, given step times on one kind of its GPUs. Each
/// lag moves only as far as those plans depend on it. Plans whose sizes define no layout are left out.
Calibration calibrate(const std::vector<TimedPlan>& runs, const Profile& profile,
                      const std::optional<MeasuredRates>& measured = std::nullopt,
                      const Constants& constants = builtInConstants());

/// The plan's step time with the site's calibration from runs, over that without; nothing if no run calibrates it.
std::optional<double> calibrationFactor(const Plan& plan, const Site& site);

} // namespace meshplan
