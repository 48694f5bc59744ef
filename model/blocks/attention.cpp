// Attention: plain or latent (MLA), over the whole sequence or within a window or chunk.
#include "model/blocks/kind.h"

namespace meshplan {
namespace {

/// Of all the heads on one GPU.
struct HeadWidths {
    explicit HeadWidths(const Shard& shard) {
        const Architecture& architecture = shard.architecture;
        const double heads = architecture.heads / shard.tp;
        if (architecture.mla) {
            queries = keys = heads * (architecture.qkDim + architecture.ropeDim);
            values = output = heads * architecture.vDim;
        } else {
            queries = output = heads * architecture.headDim;
            keys = values = std::max(1.0, architecture.queryGroups / shard.tp) * architecture.headDim;
        }
    }

    [[nodiscard]] double qkv() const { return queries + keys + values; }

    double queries = 0;
    double keys = 0;
    double values = 0;
    double output = 0;
};

bool normsHeads(const Architecture& architecture) {
    return !architecture.mla && (architecture.qkNorm || architecture.qkL2Norm);
}

double queryInputWidth(const Architecture& architecture) {
    return architecture.qRank > 0 ? architecture.qRank : architecture.hidden;
}

BlockParameters plainAttentionParameters(const Architecture& architecture, double tp) {
    const double qkv = architecture.headDim * (architecture.heads + 2.0 * architecture.queryGroups) / tp;
    const double matrices = architecture.hidden * (qkv + 1.0 * architecture.headDim * architecture.heads / tp);
    const double headNorms = architecture.qkNorm ? 2 * normParameters(architecture) * architecture.headDim : 0;
    const double qkvBias = architecture.linearBias || architecture.qkvBias ? qkv : 0;
    return {.dense = matrices + headNorms + qkvBias, .matrices = matrices};
}

BlockParameters latentAttentionParameters(const Architecture& architecture, double tp) {
    const double hidden = architecture.hidden;
    const double down = hidden * (architecture.qRank + architecture.kvRank + architecture.ropeDim);
    const double queryUp = queryInputWidth(architecture) * (architecture.qkDim + architecture.ropeDim);
    const double kvUp = 1.0 * architecture.kvRank * (architecture.qkDim + architecture.vDim);
    // Transformer Engine keeps the down-projections whole on every rank.
    const double matrices = down + architecture.heads * (queryUp + kvUp + architecture.vDim * hidden) / tp;
    const double rankNorms =
        architecture.qkNorm ? normParameters(architecture) * (architecture.qRank + architecture.kvRank) : 0;
    return {.dense = matrices + rankNorms, .matrices = matrices};
}

void addLatentInputs(const Shard& shard, double qkvBytes, BlockMemory& memory) {
    const Architecture& architecture = shard.architecture;
    // Only a norm that is fused into the next product can be recomputed for free, and MLA's is not.
    const double quantizedCopies = architecture.qRank > 0 && shard.valueBytes < 2 ? 2 : 1;
    memory.keptBytes += shard.frameBytes(shard.recomputes(Module::Norm) ? 0 : shard.valueBytes * quantizedCopies);
    memory.keptBytes += shard.ownTokens * (architecture.qRank + architecture.kvRank) * (2 + shard.valueBytes);
    memory.keepUnless(shard.recomputes(Module::MlaUp), qkvBytes);
}

void timeQkv(const Shard& shard, const HeadWidths& widths, BlockClock& clock) {
    const Architecture& architecture = shard.architecture;
    const double rotaryBytes = 4 * shard.tokens * widths.qkv();
    if (!architecture.mla) {
        clock.linear({Module::Qkv, shard.tokens, shard.hidden, widths.qkv()});
        clock.elementwise(normsHeads(architecture) ? 2 * rotaryBytes : rotaryBytes);
        return;
    }
    const double ranks = architecture.qRank + architecture.kvRank + architecture.ropeDim;
    clock.linear({Module::KvDown, shard.ownTokens, shard.hidden, ranks});
    const double start = clock.mark();
    clock.linear({Module::QueryUp, shard.tokens, queryInputWidth(architecture), widths.queries});
    clock.linear({Module::KvUp, shard.tokens, double(architecture.kvRank), widths.keys + widths.values});
    clock.elementwise(rotaryBytes);
    if (shard.recomputes(Module::MlaUp))
        clock.recomputeSince(start);
}

/// Only a ring can hide behind the attention kernel, which takes `coreSeconds`.
void timeContextTraffic(const Shard& shard, const HeadWidths& widths, double coreSeconds, BlockClock& clock) {
    const Hardware& hardware = shard.hardware;
    const Link link = shard.linkOf(Group::Cp);
    const int peers = shard.plan.cp - 1;
    const double kvBytes = 2 * shard.tokens * (widths.keys + widths.values);
    switch (shard.plan.cpComm) {
    case CpComm::P2p: {
        const double ringSeconds = peers * link.sendSeconds(kvBytes);
        const double passSeconds = 2 * shard.tokens * widths.output / hardware.rates.elementwiseBytesPerSecond +
                                   hardware.overheads.startSeconds;
        const double mergeSeconds = hardware.overheads.ringMergePasses * peers * passSeconds;
        const double backwardSeconds = hardware.overheads.attentionBackwardRatio * coreSeconds;
        const auto exposedSeconds = [&](double seconds, double coverSeconds) {
            return seconds - (1 - hardware.exposed.ring) * std::min(seconds, coverSeconds);
        };
        clock.add(TimePart::Cp, exposedSeconds(ringSeconds, coreSeconds) + mergeSeconds,
                  exposedSeconds(2 * ringSeconds, backwardSeconds) + 2 * mergeSeconds);
        clock.countSent(Group::Cp, 3 * peers * kvBytes);
        break;
    }
    case CpComm::AllToAll: {
        const double bytes = kvBytes + 2 * shard.tokens * (widths.queries + widths.output);
        clock.add(TimePart::Cp, link.allToAllSeconds(bytes), link.allToAllSeconds(bytes));
        clock.countSent(Group::Cp, 2 * link.gatherBytes(bytes));
        break;
    }
    case CpComm::AllGather: {
        const double bytes = shard.plan.cp * kvBytes;
        clock.add(TimePart::Cp, link.gatherSeconds(bytes), 2 * link.gatherSeconds(bytes));
        clock.countSent(Group::Cp, 3 * link.gatherBytes(bytes));
        break;
    }
    }
}

void checkQueryGroups(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    const bool needsCopies = plan.tp % architecture.queryGroups == 0;
    if (plan.can().copyQueryGroups)
        findings.errorIf(!needsCopies, "query-groups-by-tp", {"tp"},
                         "tp = {} neither divides the {} query groups nor is a multiple of them.", plan.tp,
                         architecture.queryGroups);
    else if (needsCopies)
        findings.errorIf(true, "query-groups-by-tp", {"tp", "target"},
                         "{} cannot copy {} query groups to tp = {} GPUs{}.", plan.knownRelease().core,
                         architecture.queryGroups, plan.tp, WhoCan{&Capabilities::copyQueryGroups});
    else
        findings.errorIf(true, "query-groups-by-tp", {"tp", "target"},
                         "{} query groups cannot be shared among tp = {} GPUs.", architecture.queryGroups, plan.tp);
}

void checkAttentionOverContext(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    findings.errorIf(architecture.mla && 4096 % (2 * plan.cp) != 0, "mla-rope-by-cp", {"cp"},
                     "Latent attention's table of 4096 positions cannot be cut into 2 x cp = {} parts.", 2 * plan.cp);
    const int keyHeads = std::max(1, (architecture.mla ? architecture.heads : architecture.queryGroups) / plan.tp);
    findings.errorIf(plan.cpComm == CpComm::AllToAll && architecture.heads % plan.tp == 0 && keyHeads % plan.cp != 0,
                     "a2a-heads-by-cp", {"cp_comm_type", "cp", "tp"},
                     "a2a shares each GPU's {} key heads among cp = {} GPUs, which does not come out even.", keyHeads,
                     plan.cp);
    findings.errorIf(plan.cpComm == CpComm::P2p && architecture.hasWindow(), "window-with-ring", {"cp_comm_type", "cp"},
                     "Transformer Engine cannot run a sliding window around a ring of cp = {} GPUs.", plan.cp);
}

class AttentionKind : public BlockKind {
public:
    [[nodiscard]] BlockParameters parameters(const Architecture& architecture,
                                             const Sharding& sharding) const override {
        BlockParameters counted = architecture.mla ? latentAttentionParameters(architecture, sharding.tp)
                                                   : plainAttentionParameters(architecture, sharding.tp);
        counted.dense += normParameters(architecture) * architecture.hidden;
        if (architecture.linearBias)
            counted.dense += architecture.hidden;
        if (architecture.softmax == Softmax::Learnable)
            counted.dense += architecture.heads / sharding.tp;
        return counted;
    }

    [[nodiscard]] BlockFlops flops(const Architecture& architecture, double seqLen) const override {
        const double headWidth =
            architecture.mla ? architecture.qkDim + architecture.ropeDim + architecture.vDim : 2 * architecture.headDim;
        BlockFlops counted = BlockKind::flops(architecture, seqLen);
        counted.attention = 2 * headWidth * architecture.heads * keysPerToken(architecture, seqLen);
        return counted;
    }

    [[nodiscard]] double adapterParameters(const Shard& shard) const override {
        const Architecture& architecture = shard.architecture;
        const HeadWidths widths(shard);
        const double outer = shard.hidden / shard.tp;
        const double projection = shard.adapterParameters(Module::Projection, widths.output + outer);
        if (!architecture.mla)
            return projection + shard.adapterParameters(Module::Qkv, outer + widths.qkv());
        return projection + shard.adapterParameters(Module::QueryDown, shard.hidden + architecture.qRank) +
               shard.adapterParameters(Module::QueryUp, architecture.qRank + widths.queries) +
               shard.adapterParameters(Module::KvDown, shard.hidden + architecture.kvRank) +
               shard.adapterParameters(Module::KvUp, architecture.kvRank + widths.keys + widths.values);
    }

    [[nodiscard]] BlockMemory memory(const Shard& shard) const override {
        const Resolved& plan = shard.plan;
        const Architecture& architecture = shard.architecture;
        const HeadWidths widths(shard);
        const double qkvBytes = 2 * shard.tokens * widths.qkv();
        const double outputBytes = 2 * shard.tokens * widths.output;
        const double softmaxBytes = 4 * shard.tokens * architecture.heads / shard.tp;
        BlockMemory counted{.keptBytes = outputBytes + softmaxBytes,
                            .workBytes = shard.gradientBytes(shard.tokens, 2 * widths.qkv(), shard.hidden)};
        if (architecture.mla)
            addLatentInputs(shard, qkvBytes, counted);
        else
            counted.keptBytes += shard.frameBytes(shard.keptInputBytes(Module::Qkv)) + qkvBytes;
        if (normsHeads(architecture))
            counted.keptBytes += shard.tokens * (widths.queries + widths.keys) * (2 + 4.0 / architecture.headDim);
        // The projection reuses the attention's BF16 output, except that delayed scaling keeps an FP8 copy.
        if (plan.precision == Precision::Fp8Delayed && !shard.isFrozen)
            counted.keptBytes += outputBytes / 2;
        if (plan.cp == 1)
            return counted;
        const double kvBytes = 2 * shard.tokens * (widths.keys + widths.values);
        switch (plan.cpComm) {
        case CpComm::P2p: counted.workBytes += 4 * kvBytes; break;
        case CpComm::AllToAll: counted.keptBytes += outputBytes; break;
        case CpComm::AllGather: counted.workBytes += 2 * plan.cp * kvBytes; break;
        }
        return counted;
    }

    void time(const Shard& shard, BlockClock& clock) const override {
        const Resolved& plan = shard.plan;
        const Architecture& architecture = shard.architecture;
        const KernelOverheads& overheads = shard.hardware.overheads;
        const HeadWidths widths(shard);
        clock.normAndResidual();
        timeQkv(shard, widths, clock);

        const double start = clock.mark();
        // Short rows of keys leave the kernel's tiles half empty, and so does its last wave of tiles.
        const double keys = keysPerToken(architecture, plan.seqLen()) + overheads.attentionRampKeys;
        const double rows = shard.tokens + overheads.attentionTailRows * shard.tp / architecture.heads;
        const double coreFlops = 2 * rows * (widths.queries + widths.output) * keys;
        const double coreSeconds = coreFlops / shard.hardware.rates.attentionFlopsPerSecond + overheads.startSeconds;
        clock.add(TimePart::AttentionCore, coreSeconds, overheads.attentionBackwardRatio * coreSeconds);
        if (plan.cp > 1)
            timeContextTraffic(shard, widths, coreSeconds, clock);
        if (shard.recomputes(Module::CoreAttention))
            clock.recomputeSince(start);
        clock.linear({Module::Projection, shard.tokens, widths.output, shard.hidden});
        clock.overlappableTensorTraffic();

        const HostCosts& host = shard.hardware.host;
        const double ringSteps = plan.cpComm == CpComm::P2p ? plan.cp - 1 : 0;
        clock.waitForLaunches(host.attentionSeconds + ringSteps * host.ringStepSeconds,
                              clock.launchShare(Module::Attention));
    }

    void check(const Resolved& plan, Findings& findings) const override {
        const Architecture& architecture = plan.architecture();
        const bool areHeadsUneven =
            findings.errorIf(architecture.heads % plan.tp != 0, "heads-by-tp", {"tp"},
                             "{} attention heads cannot be shared among tp = {} GPUs.", architecture.heads, plan.tp);
        if (!areHeadsUneven && architecture.queryGroups % plan.tp != 0)
            checkQueryGroups(plan, findings);
        findings.errorIf(
            !architecture.mla && architecture.heads % architecture.queryGroups != 0, "heads-by-query-groups", {"model"},
            "{} attention heads cannot be shared among {} query groups.", architecture.heads, architecture.queryGroups);
        if (plan.cp > 1)
            checkAttentionOverContext(plan, findings);
    }

private:
    /// On average, under the causal mask.
    [[nodiscard]] virtual double keysPerToken(const Architecture& /*architecture*/, double seqLen) const {
        return seqLen / 2;
    }
};

class LocalAttentionKind : public AttentionKind {
public:
    /// Attention's rules cover both.
    void check(const Resolved& /*plan*/, Findings& /*findings*/) const override {}

private:
    [[nodiscard]] double keysPerToken(const Architecture& architecture, double seqLen) const override {
        if (architecture.attentionChunk > 0)
            return std::min<double>(seqLen, architecture.attentionChunk) / 2;
        const double window = std::min<double>(seqLen, architecture.window.front() + 1);
        return window - window * window / (2 * seqLen);
    }
};

} // namespace

const BlockKind& attentionKind() {
    static const AttentionKind kind;
    return kind;
}

const BlockKind& localAttentionKind() {
    static const LocalAttentionKind kind;
    return kind;
}

} // namespace meshplan
