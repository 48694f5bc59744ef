#pragma once

#include "model/estimate/stageload.h"

namespace meshplan {

/// Fills in the time of a step and its parts, from the busySeconds of the estimate's stages.
void timeStep(const BlockCosts& costs, const Split& split, Estimate& estimate);

/// The speed of perfectly even stages with no traffic between them, which no split can beat.
double evenStagesTokensPerGpuSecond(const BlockCosts& costs);

} // namespace meshplan
