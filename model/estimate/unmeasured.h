#pragma once

#include "model/plan/resolved.h"
#include "model/site/ranks.h"

namespace meshplan {

/// What the plan uses that no measurement behind the estimates covers.
Strings unmeasuredFeatures(const Plan& plan, const Site& site = {});
/// Whether that is so for its memory, which widens the range.
bool hasUnmeasuredMemory(const Resolved& plan);
/// Whether the parallel sizes use links in a way that no measured run does. The step time then has an allowance.
bool hasUnmeasuredLayout(const Plan& plan, Topology topology);

} // namespace meshplan
