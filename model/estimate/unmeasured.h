#pragma once

#include "model/plan/resolved.h"

namespace meshplan {

/// What the plan uses that no measurement behind the estimates covers.
Strings unmeasuredFeatures(const Plan& plan);
/// Whether that is so for its memory, which widens the range.
bool hasUnmeasuredMemory(const Resolved& plan);

} // namespace meshplan
