// The vision tower with its projector, as one block. No measurement backs its formulas.
#include "model/blocks/kind.h"

namespace meshplan {
namespace {

class VisionKind : public BlockKind {
public:
    [[nodiscard]] BlockParameters parameters(const Architecture& architecture,
                                             const Sharding& sharding) const override {
        const double width = architecture.visionHidden;
        const double layer = width * (4 * width + (architecture.visionGated ? 3.0 : 2.0) * architecture.visionFfn);
        const double projector = 4 * width * (4 * width + architecture.hidden); // it merges four patches
        return {.dense = (architecture.visionLayers * layer + projector) / sharding.tp};
    }

    [[nodiscard]] BlockFlops flops(const Architecture& architecture, double seqLen) const override {
        const double flopsPerPatch = 2 * parameters(architecture, Sharding::whole(architecture)).dense;
        return {.matrices = flopsPerPatch * architecture.visionPatches / seqLen};
    }

    [[nodiscard]] bool isTrained(const Architecture& architecture) const override { return !architecture.visionFrozen; }

    [[nodiscard]] BlockMemory memory(const Shard& shard) const override {
        const Architecture& architecture = shard.architecture;
        if (!learns(shard))
            return {};
        const double streamBytes = 8.0 * architecture.visionHidden;
        const double mlpBytes = (architecture.visionGated ? 6.0 : 4.0) * architecture.visionFfn;
        const double patchBytes =
            streamBytes + (streamBytes + mlpBytes) / shard.tp; // attention keeps as much as the stream
        return {.keptBytes = architecture.visionLayers * patches(shard) * patchBytes};
    }

    void time(const Shard& shard, BlockClock& clock) const override {
        const Hardware& hardware = shard.hardware;
        const int layers = shard.architecture.visionLayers;
        constexpr double kernelsPerLayer = 10;
        const double ownFlops = 2 * parameters(shard.architecture, {.tp = shard.tp}).dense * patches(shard);
        const double seconds =
            ownFlops / hardware.rates.bf16FlopsPerSecond + kernelsPerLayer * layers * hardware.overheads.startSeconds;
        clock.add(TimePart::Matrices, seconds, learns(shard) ? 2 * seconds : 0);
        const HostCosts& host = hardware.host;
        const double passes = learns(shard) ? 1 : host.forwardShare;
        clock.waitForLaunches(passes * layers * (host.attentionSeconds + host.mlpSeconds),
                              clock.launchShare(Module::Attention));
    }

    void check(const Resolved& plan, Findings& findings) const override {
        const Architecture& architecture = plan.architecture();
        const int tp = tpForWidths(plan);
        findings.errorIf(
            architecture.visionLayers > 0 && (architecture.visionHeads % tp != 0 || architecture.visionFfn % tp != 0),
            "vision-by-tp", {"tp"}, "The vision tower's {} heads and MLP of {} cannot be shared among tp = {} GPUs.",
            architecture.visionHeads, architecture.visionFfn, tp);
    }

private:
    static bool learns(const Shard& shard) { return !shard.architecture.visionFrozen && !shard.isFrozen; }
    static double patches(const Shard& shard) { return 1.0 * shard.plan.microBatch * shard.architecture.visionPatches; }
};

} // namespace

const BlockKind& visionKind() {
    static const VisionKind kind;
    return kind;
}

} // namespace meshplan
