#pragma once

#include "model/estimate/blockmemory.h"
#include "model/estimate/blocktime.h"
#include "model/layout/split.h"

namespace meshplan {

struct ChunkSeconds {
    double forward = 0;
    double backward = 0;
};

/// The one estimator, in three steps so that a search repeats only what a candidate changes. After its first use it
/// allocates nothing. The site must outlive it.
class Estimator {
public:
    /// Takes the plan's model, GPU, precision, release, routing and overlap settings.
    Estimator(const Resolved& plan, const Site& site, const Constants& constants = builtInConstants());

    /// Costs each kind of block. Takes everything but pp, vp, the split, recompute_layers and the global batch.
    void prepare(const Resolved& plan);
    /// Walks the stages. The result lasts until the next call.
    const Estimate& finish(const Resolved& plan, const Split& split);
    /// The same, but null as soon as one stage overflows.
    const Estimate* finishIfFitting(const Resolved& plan, const Split& split);

    /// After prepare(): no split or recompute_layers makes the plan faster than this, at its pp and vp.
    [[nodiscard]] double mostTokensPerGpuSecond(const Resolved& plan) const;
    /// The same for one split, and closer. It is the speed without recompute_layers, at a fraction of finish()'s cost.
    /// Overwrites finish()'s result.
    double mostTokensPerGpuSecond(const Resolved& plan, const Split& split);
    /// After prepare(): whether weights, gradients and optimizer alone overflow at the plan's pp, however it is split.
    [[nodiscard]] bool overflowsAtRest(const Resolved& plan) const;
    /// After finishIfFitting(): whether it was found to overflow even without any workspace.
    [[nodiscard]] bool overflowsWithoutWorkspace() const;

    /// Forward and backward seconds of one microbatch in one chunk.
    [[nodiscard]] ChunkSeconds chunkSeconds(const Resolved& plan, const Chunk& chunk) const;

private:
    struct State;

    [[nodiscard]] static PerBlock recomputed(const Resolved& plan, const Chunk& chunk);
    [[nodiscard]] State stateOf(const Resolved& plan, const PerBlock& held) const;
    void countMemory(const Resolved& plan, const Split& split, bool untilOverflow);
    void countStage(const Resolved& plan, const Split& split, int rank, StageEstimate& stage);
    void addActivations(const Resolved& plan, const Split& split, int rank, StageEstimate& stage) const;
    void timeStep(const Resolved& plan, const Split& split);
    [[nodiscard]] double runtimeBytes(const Resolved& plan) const;

    const Site& m_site;
    Hardware m_hardware;
    ModuleSet m_loraTargets;

    std::optional<Shard> m_shard;
    BlockMemory m_memory;
    BlockTime m_time;
    double m_memoryError = 0;

    // The stage being counted.
    std::vector<double> m_chunkBytes;
    double m_workBytes = 0;
    double m_lossWorkBytes = 0;
    double m_optimizerWorkBytes = 0;
    double m_dummyBytes = 0;
    double m_uncountedBytes = 0;

    Estimate m_estimate;
};

/// What a GPU holds between steps.
struct Estimator::State {
    double parameters = 0;
    double weights = 0;
    double gradients = 0;
    double optimizer = 0;
    double ownedParameters = 0; ///< those that this GPU updates
    double ownedExperts = 0;
};

} // namespace meshplan
