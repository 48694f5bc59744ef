#pragma once

#include "model/estimate/estimate.h"
#include "model/estimate/shard.h"

namespace meshplan {

/// Seconds on one GPU, for one block of each kind and one microbatch.
struct BlockTime {
    PerBlock forward;
    PerBlock total;                             ///< forward, backward, and modules that are recomputed
    std::array<PerBlock, blockTimeParts> parts; ///< `total`, by cause
    PerBlock tpBytes;                           ///< what the GPU sends
    PerBlock cpBytes;
    PerBlock epBytes;
    PerBlock etpBytes;
};

BlockTime blockTime(const Resolved& plan, const Shard& shard, const Hardware& hardware);

} // namespace meshplan
