#pragma once

// An MLP of any width: the dense block, a shared expert, or a routed one.

#include "model/blocks/kind.h"

namespace meshplan {

BlockParameters mlpParameters(const Architecture& architecture, double outer, double inner);
double mlpAdapterParameters(const Shard& shard, double inner);
/// For each token: the activation's input, and its output unless that is recomputed.
double mlpActivationBytes(const Shard& shard, double inner, bool keepsOutput = true);
/// Its two products and the activation, for all the tokens of a tensor group.
void timeMlp(const Shard& shard, double inner, BlockClock& clock);

} // namespace meshplan
