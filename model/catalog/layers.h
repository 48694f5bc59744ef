#pragma once

#include "model/catalog/architecture.h"

#include <array>

namespace meshplan {

/// The parts that every model is made of. Each has a BlockKind in model/blocks.
enum Block : std::uint8_t {
    // Those that repeat, each with its norm.
    Attention,
    LocalAttention, ///< within a window or a chunk
    Mamba,
    Mlp,
    Moe,
    MtpJoin, ///< the norms and projection that feed an MTP layer
    // The two ends.
    Embedding,
    PositionTable,
    Vision,
    FinalNorm,
    OutputMatrix, ///< the weights; the work of using them is Logits
    Logits,
};

inline constexpr size_t blockCount = Logits + 1;

inline bool isInLayer(Block block) {
    return block < Embedding;
}

/// A transformer's layer has both parts, and a hybrid's has one.
struct Layer {
    std::optional<Block> mixer; ///< what lets tokens see each other
    std::optional<Block> feedForward;
};

std::vector<Layer> decoderLayersOf(const Architecture& architecture);
/// Those of one multi-token prediction step.
std::vector<Layer> mtpLayersOf(const Architecture& architecture);

inline constexpr size_t sumLanes = 4; ///< additions that a CPU overlaps

/// One number for each kind of block: how many there are, or what one costs. So the cost of a stage is a dot product.
struct PerBlock : std::array<double, (blockCount + sumLanes - 1) / sumLanes * sumLanes> {
    PerBlock() : array{} {}

    PerBlock& add(const PerBlock& other, double times = 1) {
        for (size_t i = 0; i < size(); ++i)
            (*this)[i] += times * other[i];
        return *this;
    }
    PerBlock& add(const Layer& layer) {
        if (layer.mixer)
            ++(*this)[*layer.mixer];
        if (layer.feedForward)
            ++(*this)[*layer.feedForward];
        return *this;
    }
    [[nodiscard]] double dot(const PerBlock& other) const {
        std::array<double, sumLanes> sums{};
        for (size_t i = 0; i < size(); i += sumLanes) {
            for (size_t lane = 0; lane < sumLanes; ++lane)
                sums[lane] += (*this)[i + lane] * other[i + lane];
        }
        return (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
};

} // namespace meshplan
