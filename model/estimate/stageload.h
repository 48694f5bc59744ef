#pragma once

#include "model/blocks/blocks.h"
#include "model/estimate/estimate.h"
#include "model/layout/split.h"

namespace meshplan {

/// What a GPU holds between steps.
struct RestingState {
    RestingState() = default;
    RestingState(const BlockCosts& costs, const PerBlock& held);

    double parameters = 0;
    double ownedParameters = 0; ///< those that this GPU updates
    double ownedExpertParameters = 0;
    double weightBytes = 0;
    double gradientBytes = 0;
    double optimizerBytes = 0;
};

/// The blocks of a chunk that recompute_layers runs twice.
PerBlock recomputedBlocks(const Plan& plan, const Chunk& chunk);

/// Everything about a stage that does not depend on its place in the schedule, so that equal stages share one.
class StageLoad {
public:
    /// Reuses its storage.
    void assign(const BlockCosts& costs, const Split& split, int rank);
    /// The times of the stage at `rank`, and the memory that PyTorch allocates for it.
    void placeAt(const BlockCosts& costs, const Split& split, int rank, StageEstimate& stage) const;

    /// Bytes in use at the peak that PyTorch does not count as allocated.
    [[nodiscard]] double uncountedBytes() const { return m_uncountedBytes; }

private:
    void countState(const BlockCosts& costs, const StageContents& contents);
    /// Returns the bytes of a recomputed layer, which exist again during its backward pass.
    double countChunks(const BlockCosts& costs, const Split& split, int rank);
    void countOffloading(const BlockCosts& costs, const Chunk& chunk);
    void countLayerWork(const BlockCosts& costs, const StageContents& contents, double restoredBytes);
    void countGathered(const BlockCosts& costs, const StageContents& contents);

    RestingState m_state;
    double m_forwardSeconds = 0;
    double m_busySeconds = 0;
    std::vector<double> m_chunkBytes; ///< what a microbatch keeps in each chunk; one entry if all are alike
    double m_layerWorkBytes = 0;
    double m_optimizerWorkBytes = 0;
    double m_outputGradientBytes = 0;
    double m_placeholderBytes = 0;
    double m_uncountedBytes = 0;
};

} // namespace meshplan
