#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// Whether the optimizer's state, as this plan's job saves it, loads under other tensor, pipeline and expert sizes.
bool savesForAnyLayout(const Plan& plan);

} // namespace meshplan
