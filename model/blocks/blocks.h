#pragma once

// The answers of all kinds of block, side by side.

#include "model/blocks/kind.h"

namespace meshplan {

/// Of the language model: unpadded vocabulary, no MTP layer, no vision tower.
double parameterCount(const Model& model);

/// Of one block's forward pass, for each token of a sequence.
struct ForwardFlops {
    ForwardFlops(const Model& model, double seqLen);

    PerBlock matrices;
    PerBlock attention;
};

/// What one block of each kind costs one GPU, for one microbatch. The plan, hardware and targets must outlive it.
struct BlockCosts {
    explicit BlockCosts(const Shard& slice);

    Shard shard;

    PerBlock denseParameters;
    PerBlock matrixParameters;
    PerBlock trainedDenseParameters; ///< all of them, or LoRA's adapters
    double expertParameters = 0;     ///< of one MoE block
    double trainedExpertParameters = 0;

    PerBlock keptBytes;
    PerBlock workBytes;
    PerBlock placeholderBytes; ///< Transformer Engine's: one for each shape of weight, however many blocks share it

    PerBlock forwardSeconds;
    PerBlock totalSeconds;
    std::array<PerBlock, blockTimeParts> partSeconds;
    std::array<PerBlock, groupNames.size()> sentBytes;
    double idleShare = 0; ///< added to the time of every pass; the estimator sets it
};

void checkBlocks(const Resolved& plan, Findings& findings);

} // namespace meshplan
