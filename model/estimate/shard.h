#pragma once

#include "model/estimate/hardware.h"
#include "model/layout/ranks.h"

namespace meshplan {

/// One GPU's slice of one microbatch: the sizes that the memory and time of a block are written in.
struct Shard {
    Shard(const Resolved& plan, const Site& site, const ModuleSet& loraTargets);

    double tp;
    double tokens;    ///< seq_len x micro_batch / cp
    double ownTokens; ///< between the blocks, where sequence parallelism divides them by tp
    double hidden;
    double queries; ///< widths on this GPU
    double keys;
    double values;
    double attended; ///< the attention's output
    double mlpInner;
    double sharedInner;
    double expertInner;
    double expertOuter;
    double expertRows; ///< tokens that this GPU's experts take, under even routing
    double localExperts;
    double mambaInner;
    double mambaProjected;
    double vocab;
    double gate;       ///< 2 for a gated MLP, otherwise 1
    double valueBytes; ///< of a matrix operand in the plan's precision
    int domainRanks;

    BlockParameters parameters;
    PerBlock trainedDense; ///< all parameters, or LoRA's adapters
    PerBlock trainedExpert;
    bool frozen;
    const ModuleSet& adapted;

    /// Whether the linear layer of this name learns, itself or through an adapter.
    [[nodiscard]] bool learns(Module linear) const { return !frozen || adapted.has(linear); }

private:
    void countAdapters(const Resolved& plan);
};

} // namespace meshplan
