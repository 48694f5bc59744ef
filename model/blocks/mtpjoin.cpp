// What joins the decoder's output and the next token's embedding for a multi-token prediction layer.
#include "model/blocks/kind.h"

namespace meshplan {
namespace {

class MtpJoinKind : public BlockKind {
public:
    [[nodiscard]] BlockParameters parameters(const Architecture& architecture,
                                             const Sharding& sharding) const override {
        const double hidden = architecture.hidden;
        const double matrices = 2 * hidden * hidden / sharding.tp;
        return {.dense = matrices + 3 * normParameters(architecture) * hidden, .matrices = matrices};
    }

    [[nodiscard]] BlockMemory memory(const Shard& shard) const override {
        constexpr double keptStreams = 5; // both inputs, before and after their norms, and the output
        return {.keptBytes = keptStreams * 2 * shard.streamValues};
    }

    void time(const Shard& shard, BlockClock& clock) const override {
        constexpr double movedStreams = 8;
        clock.elementwise(movedStreams * 2 * shard.streamValues);
        clock.linear({.rows = shard.tokens, .inputs = 2 * shard.hidden, .outputs = shard.hidden / shard.tp});
        clock.tensorTraffic();
    }

    void check(const Resolved& plan, Findings& findings) const override {
        const Architecture& architecture = plan.architecture();
        findings.errorIf(plan.mtpLayers() > 0 && architecture.hidden % tpForWidths(plan) != 0, "mtp-hidden-by-tp",
                         {"tp"}, "The MTP layer's hidden size of {} cannot be shared among tp = {} GPUs.",
                         architecture.hidden, plan.tp);
    }
};

} // namespace

const BlockKind& mtpJoinKind() {
    static const MtpJoinKind kind;
    return kind;
}

} // namespace meshplan
