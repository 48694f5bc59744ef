#pragma once

#include "model/advise/presets.h"
#include "model/plan/shortcuts.h"
#include "model/site/site.h"

#include <stop_token>

namespace meshplan {

struct Recommendation {
    Plan plan;
    const Preset* preset = nullptr; ///< what it started from
    bool exact = false;             ///< the preset is for this very model, target, GPU, precision and GPU count
    std::string note;               ///< where it comes from, for the user
};

/// A whole plan for `values`, which need a model and a GPU: the recommended preset with the values on top. Where no
/// preset matches, or own data outgrows it, a search starts from the nearest one and keeps the values.
Recommendation recommend(const Json& values, const Site& site = {}, const std::stop_token& stop = {});

// These two replace a plan's layout and keep what it trains. The note names each further change.

/// On the plan's GPUs, unless nothing fits on them.
Recommendation recommendInstead(const Plan& plan, const Site& site, const std::stop_token& stop = {});
Recommendation switchToPreset(const Plan& plan, const Preset& preset);

/// `preset` under `values`, without its shortcuts if they name the user's own data.
Plan applyPreset(const Preset& preset, const Json& values);

} // namespace meshplan
