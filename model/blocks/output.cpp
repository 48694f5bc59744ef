// The last norm, the output layer and the loss.
#include "model/blocks/kind.h"

namespace meshplan {
namespace {

/// For each logit.
struct LossBytes {
    double kept;
    double atPeak;
    double moved;
};

LossBytes lossBytesOf(CrossEntropy kernel) {
    switch (kernel) {
    case CrossEntropy::Te: return {.kept = 2, .atPeak = 2, .moved = 4};
    case CrossEntropy::Native: return {.kept = 4, .atPeak = 10, .moved = 12};
    case CrossEntropy::Unfused: break;
    }
    return {.kept = 4, .atPeak = 6, .moved = 24};
}

double ownVocab(const Shard& shard) {
    return paddedVocab(shard.architecture, shard.plan.tp) / shard.tp;
}

class FinalNormKind : public BlockKind {
public:
    [[nodiscard]] BlockParameters parameters(const Architecture& architecture,
                                             const Sharding& /*sharding*/) const override {
        return {.dense = normParameters(architecture) * architecture.hidden};
    }

    [[nodiscard]] BlockMemory memory(const Shard& shard) const override {
        return {.keptBytes = 2 * shard.streamValues};
    }
};

class OutputMatrixKind : public BlockKind {
public:
    [[nodiscard]] BlockParameters parameters(const Architecture& architecture,
                                             const Sharding& sharding) const override {
        return embeddingKind().parameters(architecture, sharding);
    }
};

class LogitsKind : public BlockKind {
public:
    [[nodiscard]] BlockFlops flops(const Architecture& architecture, double /*seqLen*/) const override {
        return {.matrices = 2.0 * architecture.vocab * architecture.hidden};
    }

    [[nodiscard]] BlockMemory memory(const Shard& shard) const override {
        const LossBytes bytes = lossBytesOf(shard.plan.crossEntropy);
        const double logits = shard.tokens * ownVocab(shard);
        return {.keptBytes = bytes.kept * logits + 2 * shard.streamValues,
                .workBytes = (bytes.atPeak - bytes.kept) * logits + 2 * shard.tokens * shard.hidden,
                .furtherPlaceholderValues = ownVocab(shard) * shard.hidden};
    }

    void time(const Shard& shard, BlockClock& clock) const override {
        clock.linear({.rows = shard.tokens, .inputs = shard.hidden, .outputs = ownVocab(shard)},
                     shard.hardware.rates.bf16FlopsPerSecond);
        clock.elementwise(shard.tokens * ownVocab(shard) * lossBytesOf(shard.plan.crossEntropy).moved);
        clock.tensorTraffic(0.5); // a gather alone
    }
};

} // namespace

const BlockKind& finalNormKind() {
    static const FinalNormKind kind;
    return kind;
}

const BlockKind& outputMatrixKind() {
    static const OutputMatrixKind kind;
    return kind;
}

const BlockKind& logitsKind() {
    static const LogitsKind kind;
    return kind;
}

double deferredOutputBytes(const Shard& shard) {
    return 2 * (shard.tokens * ownVocab(shard) + shard.streamValues);
}

} // namespace meshplan
