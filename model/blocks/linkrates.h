#pragma once

#include "model/blocks/hardware.h"
#include "model/blocks/slowdowns.h"

namespace meshplan {

/// From the data sheets and the fabric's constants, or from what `measure` found.
LinkRates linkRates(const Plan& plan, const Site& site, const Slowdowns& slowdowns, const Constants& constants);

} // namespace meshplan
