#pragma once

#include "model/blocks/link.h"

namespace meshplan {

/// One GPU's slice of one microbatch: what the memory and time of every block are written in.
struct Shard {
    Shard(const Resolved& resolved, const Site& site, const Hardware& achieved, const ModuleSet& loraTargets);

    const Resolved& plan;
    const Architecture& architecture;
    const Hardware& hardware;
    const ModuleSet& adaptedLinears;

    double tp;
    double tokens;    ///< seq_len x micro_batch / cp
    double ownTokens; ///< between the blocks, where sequence parallelism divides them by tp
    double hidden;
    double streamValues; ///< in the residual stream on this GPU
    double gateFactor;   ///< 2 for a gated MLP, otherwise 1
    double valueBytes;   ///< of a matrix operand in the plan's precision
    Topology topology;
    bool isFrozen; ///< only adapters learn

    [[nodiscard]] bool recomputes(Module module) const { return plan.recomputeModules.has(module); }
    [[nodiscard]] Link linkOf(Axis axis) const { return {axis, topology, hardware.links}; }
    [[nodiscard]] Link linkOf(Group group) const { return linkOf(axisOf(plan, group)); }

    /// Whether the linear layer of this name learns, itself or through an adapter.
    [[nodiscard]] bool learns(Module linear) const { return !isFrozen || adaptedLinears.has(linear); }
    /// Of LoRA on a linear layer whose input and output widths sum to `widths`.
    [[nodiscard]] double adapterParameters(Module linear, double widths) const {
        return adaptedLinears.has(linear) ? plan.loraRank() * widths : 0;
    }

    /// For each value. A linear layer keeps its input in the compute precision, and an adapter in BF16.
    [[nodiscard]] double keptInputBytes(Module linear) const {
        if (!isFrozen)
            return valueBytes;
        return adaptedLinears.has(linear) ? 2 : 0;
    }
    /// A block's input, its norm's output and statistics, and the dropout mask after it.
    [[nodiscard]] double frameBytes(double normOutputBytesPerValue) const;
    /// A backward pass holds the gradients of a product's input and output, and its input gathered over tp.
    [[nodiscard]] double gradientBytes(double rows, double inner, double outer) const {
        return hardware.memory.liveGradientShare * 2 * rows * (inner + 2 * outer);
    }
};

} // namespace meshplan
