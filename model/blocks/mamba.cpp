// Mamba-2's mixer.
#include "model/blocks/kind.h"

namespace meshplan {
namespace {

constexpr double scanChunkTokens = 128;

/// On one GPU.
struct MambaWidths {
    MambaWidths(const Architecture& architecture, double tp)
        : heads(architecture.mambaHeads / tp), inner(heads * architecture.mambaHeadDim),
          convolved(inner + 2.0 * architecture.mambaGroups * architecture.mambaState / tp),
          projected(inner + convolved + heads) {}

    double heads;
    double inner;
    double convolved; ///< x, B and C
    double projected; ///< those, the gate and the time steps
};

class MambaKind : public BlockKind {
public:
    [[nodiscard]] BlockParameters parameters(const Architecture& architecture,
                                             const Sharding& sharding) const override {
        constexpr double convolutionTaps = 4;
        const MambaWidths widths(architecture, sharding.tp);
        const double matrices = architecture.hidden * (widths.projected + widths.inner);
        const double norms = architecture.hidden + widths.inner;
        return {.dense = matrices + norms + (convolutionTaps + 1) * widths.convolved + 3 * widths.heads,
                .matrices = matrices};
    }

    [[nodiscard]] BlockFlops flops(const Architecture& architecture, double seqLen) const override {
        BlockFlops counted = BlockKind::flops(architecture, seqLen);
        counted.attention = 4 * MambaWidths(architecture, 1).inner * architecture.mambaState;
        return counted;
    }

    [[nodiscard]] double adapterParameters(const Shard& shard) const override {
        const MambaWidths widths(shard.architecture, shard.tp);
        const double outer = shard.hidden / shard.tp;
        return shard.adapterParameters(Module::MambaIn, outer + widths.projected) +
               shard.adapterParameters(Module::MambaOut, widths.inner + outer);
    }

    [[nodiscard]] BlockMemory memory(const Shard& shard) const override {
        const MambaWidths widths(shard.architecture, shard.tp);
        const double tokenBytes = 2 * widths.projected + widths.inner * (2 + shard.keptInputBytes(Module::MambaOut));
        const double stateBytes = 4 * shard.tokens / scanChunkTokens * widths.inner * shard.architecture.mambaState;
        return {.keptBytes = shard.frameBytes(shard.keptInputBytes(Module::MambaIn)) + shard.tokens * tokenBytes,
                .workBytes = shard.gradientBytes(shard.tokens, 2 * widths.projected, shard.hidden) + 2 * stateBytes};
    }

    void time(const Shard& shard, BlockClock& clock) const override {
        const Hardware& hardware = shard.hardware;
        const MambaWidths widths(shard.architecture, shard.tp);
        clock.normAndResidual();
        clock.linear({Module::MambaIn, shard.tokens, shard.hidden, widths.projected});
        const double scanFlops = 4 * shard.tokens * widths.inner * (shard.architecture.mambaState + scanChunkTokens);
        const double scanSeconds = scanFlops / hardware.rates.scanFlopsPerSecond;
        clock.add(TimePart::AttentionCore, scanSeconds, hardware.overheads.scanBackwardRatio * scanSeconds);
        if (shard.plan.cp > 1) {
            const Link link = shard.linkOf(Group::Cp);
            const double bytes = 2 * shard.tokens * (widths.projected + widths.inner);
            clock.add(TimePart::Cp, link.allToAllSeconds(bytes), link.allToAllSeconds(bytes));
            clock.countSent(Group::Cp, 2 * link.gatherBytes(bytes));
        }
        clock.linear({Module::MambaOut, shard.tokens, widths.inner, shard.hidden});
        clock.overlappableTensorTraffic();
        clock.waitForLaunches(hardware.host.mambaSeconds, clock.launchShare(Module::Mamba));
    }

    void check(const Resolved& plan, Findings& findings) const override {
        const Architecture& architecture = plan.architecture();
        if (!plan.model->has(Mamba))
            return;
        if (findings.errorIf(architecture.mambaHeads % plan.tp != 0 || architecture.mambaGroups % plan.tp != 0,
                             "mamba-by-tp", {"tp"},
                             "Mamba's {} heads in {} groups cannot be shared among tp = {} GPUs.",
                             architecture.mambaHeads, architecture.mambaGroups, plan.tp))
            return;
        const int heads = architecture.mambaHeads / plan.tp;
        const int groups = architecture.mambaGroups / plan.tp;
        findings.errorIf(heads % plan.cp != 0 || (groups % plan.cp != 0 && plan.cp % groups != 0), "mamba-by-cp",
                         {"cp", "tp"}, "Each GPU's {} Mamba heads in {} groups cannot be shared among cp = {} GPUs.",
                         heads, groups, plan.cp);
        findings.errorIf(architecture.mambaHeads % architecture.mambaGroups != 0, "mamba-heads-by-groups", {"model"},
                         "{} Mamba heads cannot be shared among {} groups.", architecture.mambaHeads,
                         architecture.mambaGroups);
    }
};

} // namespace

const BlockKind& mambaKind() {
    static const MambaKind kind;
    return kind;
}

} // namespace meshplan
