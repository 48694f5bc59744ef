// The tables in which tokens and their positions are looked up.
#include "model/blocks/kind.h"

#include <cmath>

namespace meshplan {
namespace {

double tableParameters(const Shard& shard) {
    return paddedVocab(shard.architecture, shard.plan.tp) * shard.hidden / shard.tp;
}

class EmbeddingKind : public BlockKind {
public:
    [[nodiscard]] BlockParameters parameters(const Architecture& architecture,
                                             const Sharding& sharding) const override {
        return {.dense = sharding.vocab * architecture.hidden / sharding.tp};
    }

    [[nodiscard]] BlockMemory memory(const Shard& shard) const override {
        return {.keptBytes = shard.architecture.hiddenDropout > 0 ? shard.streamValues : 0,
                .workBytes = shard.isFrozen ? 0 : 2 * tableParameters(shard)}; // PyTorch makes a dense gradient
    }

    void time(const Shard& shard, BlockClock& clock) const override {
        constexpr double gradientBytesPerParameter = 10; // to write that gradient, and add it to the FP32 one
        const double backwardBytes = shard.isFrozen ? 0 : gradientBytesPerParameter * tableParameters(shard);
        const double bytesPerSecond = shard.hardware.rates.elementwiseBytesPerSecond;
        clock.add(TimePart::Elementwise, 4 * shard.streamValues / bytesPerSecond, backwardBytes / bytesPerSecond);
        clock.tensorTraffic(0.5); // a scatter alone
    }

    void check(const Resolved& plan, Findings& findings) const override {
        const Architecture& architecture = plan.architecture();
        findings.errorIf(architecture.fixedVocab && architecture.vocab % tpForWidths(plan) != 0, "vocab-by-tp", {"tp"},
                         "The unpadded vocabulary of {} cannot be shared among tp = {} GPUs.", architecture.vocab,
                         plan.tp);
    }
};

class PositionTableKind : public BlockKind {
public:
    [[nodiscard]] BlockParameters parameters(const Architecture& architecture,
                                             const Sharding& sharding) const override {
        return {.dense = architecture.positions == Positions::Learned ? sharding.positions * architecture.hidden : 0};
    }
};

} // namespace

const BlockKind& embeddingKind() {
    static const EmbeddingKind kind;
    return kind;
}

const BlockKind& positionTableKind() {
    static const PositionTableKind kind;
    return kind;
}

double paddedVocab(const Architecture& architecture, int tp) {
    const double multiple = architecture.fixedVocab ? 1 : 1.0 * architecture.vocabMultiple * tp;
    return std::ceil(architecture.vocab / multiple) * multiple;
}

} // namespace meshplan
