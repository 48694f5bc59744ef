// The dense MLP.
#include "model/blocks/mlp.h"

namespace meshplan {
namespace {

class MlpKind : public BlockKind {
public:
    [[nodiscard]] BlockParameters parameters(const Architecture& architecture,
                                             const Sharding& sharding) const override {
        BlockParameters counted = mlpParameters(architecture, architecture.hidden, architecture.ffn / sharding.tp);
        counted.dense += normParameters(architecture) * architecture.hidden;
        return counted;
    }

    [[nodiscard]] double adapterParameters(const Shard& shard) const override {
        return mlpAdapterParameters(shard, shard.architecture.ffn / shard.tp);
    }

    [[nodiscard]] BlockMemory memory(const Shard& shard) const override {
        const double inner = shard.architecture.ffn / shard.tp;
        BlockMemory counted{.keptBytes = shard.frameBytes(0),
                            .workBytes = shard.gradientBytes(shard.tokens, shard.gateFactor * inner, shard.hidden)};
        const double inputBytes = shard.streamValues * shard.keptInputBytes(Module::Fc1);
        counted.keepUnless(shard.recomputes(Module::Mlp), inputBytes + shard.tokens * mlpActivationBytes(shard, inner));
        return counted;
    }

    void time(const Shard& shard, BlockClock& clock) const override {
        clock.normAndResidual();
        const double start = clock.mark();
        timeMlp(shard, shard.architecture.ffn / shard.tp, clock);
        clock.overlappableTensorTraffic();
        if (shard.recomputes(Module::Mlp))
            clock.recomputeSince(start);
        clock.waitForLaunches(shard.hardware.host.mlpSeconds, clock.launchShare(Module::Mlp));
    }

    void check(const Resolved& plan, Findings& findings) const override {
        const Architecture& architecture = plan.architecture();
        if (!plan.model->has(Mlp))
            return;
        findings.errorIf(architecture.ffn % tpForWidths(plan) != 0, "ffn-by-tp", {"tp"},
                         "An MLP of width {} cannot be shared among tp = {} GPUs.", architecture.ffn, plan.tp);
        if (plan.precision == Precision::Bf16 || architecture.ffn % plan.tp != 0)
            return;
        const int inner = architecture.ffn / plan.tp;
        findings.errorIf(architecture.hidden % 16 != 0 || inner % 16 != 0, "quantized-widths", {"tp", "precision"},
                         "FP8 and FP4 need widths in multiples of 16, but each GPU's MLP is {} x {}.",
                         architecture.hidden, inner);
    }
};

} // namespace

const BlockKind& mlpKind() {
    static const MlpKind kind;
    return kind;
}

BlockParameters mlpParameters(const Architecture& architecture, double outer, double inner) {
    const double firstWidth = architecture.gated ? 2 * inner : inner;
    const double matrices = outer * (firstWidth + inner);
    const double biases = architecture.linearBias && inner > 0 ? firstWidth + outer : 0;
    return {.dense = matrices + biases, .matrices = matrices};
}

double mlpAdapterParameters(const Shard& shard, double inner) {
    if (inner == 0)
        return 0;
    const double outer = shard.hidden / shard.tp;
    return shard.adapterParameters(Module::Fc1, outer + shard.gateFactor * inner) +
           shard.adapterParameters(Module::Fc2, inner + outer);
}

double mlpActivationBytes(const Shard& shard, double inner, bool keepsOutput) {
    const double inputBytes = shard.gateFactor * (shard.plan.fp8ActivationInput ? 1 : 2);
    const double outputBytes = keepsOutput ? shard.keptInputBytes(Module::Fc2) : 0;
    return inner * (inputBytes + outputBytes);
}

void timeMlp(const Shard& shard, double inner, BlockClock& clock) {
    clock.linear({Module::Fc1, shard.tokens, shard.hidden, shard.gateFactor * inner});
    clock.elementwise(2 * shard.tokens * inner * (shard.gateFactor + 1));
    clock.linear({Module::Fc2, shard.tokens, inner, shard.hidden});
}

} // namespace meshplan
