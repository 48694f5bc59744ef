#pragma once

#include "model/catalog/architecture.h"

#include <array>

namespace meshplan {

/// The parts that every model is made of. A transformer layer is an attention block and an MLP or MoE block, each with
/// its norm; a hybrid's layer is one block.
enum Block : std::uint8_t {
    Attention,
    LocalAttention,
    Mamba,
    Mlp,
    Moe,
    Embedding,
    PositionTable,
    OutputMatrix, ///< the weights; the work of using them is Logits
    Logits,
    FinalNorm,
    MtpJoin, ///< the norms and projection that feed an MTP layer
    Vision,
    BlockCount
};

/// One number for each kind of block: how many there are, or what one costs.
struct PerBlock : std::array<double, BlockCount> {
    PerBlock() : array{} {}

    PerBlock& add(const PerBlock& other, double times = 1) {
        for (size_t i = 0; i < BlockCount; ++i)
            (*this)[i] += times * other[i];
        return *this;
    }
    [[nodiscard]] double dot(const PerBlock& other) const {
        std::array<double, 4> sums{}; // four chains, so that the additions overlap
        for (size_t i = 0; i < BlockCount; i += 4)
            for (size_t lane = 0; lane < 4; ++lane)
                sums[lane] += (*this)[i + lane] * other[i + lane];
        return (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
};
static_assert(BlockCount % 4 == 0);

/// Parameters of one block of each kind on one GPU.
struct BlockParameters {
    PerBlock dense;    ///< all but the routed experts
    PerBlock expert;   ///< routed experts
    PerBlock matrices; ///< the part of `dense` in matrices that FP8 and FP4 apply to
};

struct Sharding {
    int tp = 1;
    int ep = 1;
    int etp = 1;
};

double paddedVocab(const Architecture& architecture, int tp);
BlockParameters blockParameters(const Architecture& architecture, Sharding sharding, double vocab);

/// Floating-point operations of one block's forward pass, for each token of a sequence.
struct BlockFlops {
    PerBlock matrices;
    PerBlock attention; ///< scores and weighted values, counting only what the mask keeps
};

BlockFlops forwardFlops(const Architecture& architecture, double seqLen);

/// The mean number of keys that a token sees under the causal mask and any window or chunk.
double keysPerToken(const Architecture& architecture, Block attention, double seqLen);

} // namespace meshplan
