#pragma once

#include "model/estimate/stageload.h"

namespace meshplan {

struct ChunkSeconds {
    double forward = 0;
    double backward = 0;
};

/// The one estimator, in three phases so that a search repeats only what a candidate changes. It reads the plan as that
/// is at each call, so the plan and the site must outlive it. After its first use it allocates nothing.
class Estimator {
public:
    /// Takes the plan's model, GPU, precision, release, routing and graphs.
    Estimator(const Resolved& plan, const Site& site, const Constants& constants = builtInConstants());
    Estimator(const Estimator&) = delete;
    Estimator& operator=(const Estimator&) = delete;

    /// Costs each kind of block. Takes everything but pp, vp, the split, recompute_layers and the global batch.
    void prepare();
    /// Walks the stages. The result lasts until the next call.
    const Estimate& finish(const Split& split);
    /// The same, but null as soon as one stage overflows.
    const Estimate* finishIfFitting(const Split& split);

    /// After prepare(): no split or recompute_layers makes the plan faster than this, at its pp and vp.
    [[nodiscard]] double mostTokensPerGpuSecond() const;
    /// The same for one split, and closer. It is the speed without recompute_layers, at a fraction of finish()'s cost.
    /// Overwrites finish()'s result.
    double mostTokensPerGpuSecond(const Split& split);
    /// After prepare(): whether weights, gradients and optimizer alone overflow at the plan's pp, however it is split.
    [[nodiscard]] bool overflowsAtRest() const;
    /// After finishIfFitting(): whether it was found to overflow even without any workspace.
    [[nodiscard]] bool overflowsWithoutWorkspace() const;

    /// Of one microbatch in one chunk.
    [[nodiscard]] ChunkSeconds chunkSeconds(const Chunk& chunk) const;

private:
    void countMemory(const Split& split, bool untilOverflow);
    void addReserves(double runtimeBytes, StageEstimate& stage) const;

    const Resolved& m_plan;
    const Site& m_site;
    Hardware m_hardware;
    ModuleSet m_loraTargets;

    std::optional<BlockCosts> m_costs;
    double m_memoryError = 0;

    StageLoad m_load;
    Estimate m_estimate;
};

} // namespace meshplan
