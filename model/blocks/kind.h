#pragma once

#include "model/blocks/clock.h"
#include "model/plan/findings.h"

namespace meshplan {

/// How the weights are cut up over GPUs.
struct Sharding {
    double tp = 1;
    double ep = 1;
    double etp = 1;
    double vocab = 0;     ///< as padded
    double positions = 0; ///< rows of a learned position table

    /// The model as it is published.
    static Sharding whole(const Architecture& architecture) {
        return {.vocab = double(architecture.vocab), .positions = double(architecture.seqLength)};
    }
};

/// On one GPU.
struct BlockParameters {
    double dense = 0;    ///< all but routed experts
    double matrices = 0; ///< the part of those that FP8 and FP4 apply to
    double expert = 0;
};

/// Of the forward pass, for each token.
struct BlockFlops {
    double matrices = 0;
    double attention = 0; ///< scores and weighted values, counting only what the mask keeps
};

/// On one GPU, for one microbatch. The formulas follow what Megatron-Core's and Transformer Engine's modules save.
struct BlockMemory {
    double keptBytes = 0; ///< from the forward pass to the backward pass
    double workBytes = 0; ///< only during the block's own backward pass
    /// Weights beyond `matrices` for which Transformer Engine keeps a placeholder gradient.
    double furtherPlaceholderValues = 0;

    /// What a module would keep. If it is recomputed, that exists only in the backward pass.
    void keepUnless(bool isRecomputed, double bytes) {
        if (isRecomputed)
            workBytes += bytes;
        else
            keptBytes += bytes;
    }
};

/// All that meshplan knows of one kind of block. Each is one file of this folder.
class BlockKind {
public:
    virtual ~BlockKind() = default;

    [[nodiscard]] virtual BlockParameters parameters(const Architecture& /*architecture*/,
                                                     const Sharding& /*sharding*/) const {
        return {};
    }
    /// Unless a kind says otherwise, each token passes once through each of its matrices.
    [[nodiscard]] virtual BlockFlops flops(const Architecture& architecture, double /*seqLen*/) const {
        return {.matrices = 2 * parameters(architecture, Sharding::whole(architecture)).matrices};
    }
    [[nodiscard]] virtual bool isTrained(const Architecture& /*architecture*/) const { return true; }
    /// On one GPU, under LoRA.
    [[nodiscard]] virtual double adapterParameters(const Shard& /*shard*/) const { return 0; }
    [[nodiscard]] virtual BlockMemory memory(const Shard& /*shard*/) const { return {}; }
    virtual void time(const Shard& /*shard*/, BlockClock& /*clock*/) const {}
    /// What the block's constructors refuse. It is called for every model, and depends on neither pp, vp nor the split.
    virtual void check(const Resolved& /*plan*/, Findings& /*findings*/) const {}
};

const BlockKind& attentionKind();
const BlockKind& localAttentionKind();
const BlockKind& mambaKind();
const BlockKind& mlpKind();
const BlockKind& moeKind();
const BlockKind& mtpJoinKind();
const BlockKind& embeddingKind();
const BlockKind& positionTableKind();
const BlockKind& visionKind();
const BlockKind& finalNormKind();
const BlockKind& outputMatrixKind();
const BlockKind& logitsKind();

/// For each value of a norm's input.
inline double normParameters(const Architecture& architecture) {
    return architecture.normalization == Normalization::Layer ? 2 : 1;
}

/// The vocabulary as Megatron pads it.
double paddedVocab(const Architecture& architecture, int tp);

/// What one deferred gradient of the output layer holds on to.
double deferredOutputBytes(const Shard& shard);

/// A tp that the heads refuse is reported once, and not again for each width; this is 1 then.
inline int tpForWidths(const Plan& plan) {
    return plan.architecture().heads % plan.tp == 0 ? plan.tp : 1;
}

} // namespace meshplan
