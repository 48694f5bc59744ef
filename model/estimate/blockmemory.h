#pragma once

#include "model/estimate/shard.h"

namespace meshplan {

/// Bytes on one GPU, for one block of each kind and one microbatch.
struct BlockMemory {
    PerBlock kept;    ///< from the forward pass to the backward pass
    PerBlock work;    ///< only during the block's own backward pass
    PerBlock dummies; ///< Transformer Engine's placeholder gradients: one for each shape, however many blocks share it
    double layerInput = 0;
    double deferredOutput = 0; ///< what one deferred output-layer gradient holds on to
};

BlockMemory blockMemory(const Resolved& plan, const Shard& shard, const Hardware& hardware);

} // namespace meshplan
