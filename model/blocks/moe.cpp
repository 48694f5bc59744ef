// The mixture of experts: router, dispatch, routed experts and the shared expert.
#include "model/blocks/mlp.h"

#include <cmath>

namespace meshplan {
namespace {

double expertInputWidth(const Architecture& architecture) {
    return architecture.expertLatent > 0 ? architecture.expertLatent : architecture.hidden;
}

/// On one GPU.
struct ExpertSizes {
    explicit ExpertSizes(const Shard& shard)
        : count(double(shard.architecture.experts) / shard.plan.ep),
          inner(double(shard.architecture.expertFfn) / shard.plan.etp()), outer(expertInputWidth(shard.architecture)),
          sharedInner(shard.architecture.sharedFfn / shard.tp),
          evenRows(shard.ownTokens * shard.architecture.topK * shard.plan.etp()) {}

    double count;
    double inner;
    double outer;
    double sharedInner;
    double evenRows; ///< the tokens that its experts take under even routing
};

/// One trip of a GPU's tokens to their experts, or back.
struct Trip {
    double seconds = 0;
    double epBytes = 0;
    double etpBytes = 0;
};

Trip allGatherTrip(const Shard& shard, double tokenBytes) {
    const Axis group{shard.plan.ep * shard.plan.etp(), 1};
    const Link link = shard.linkOf(group);
    return {.seconds = link.gatherSeconds(tokenBytes * group.size),
            .epBytes = link.gatherBytes(tokenBytes * group.size)};
}

/// NCCL sends a copy of a token for each of its experts, and etp then gathers them.
Trip allToAllTrip(const Shard& shard, const ExpertSizes& sizes, double tokenBytes) {
    const Link link = shard.linkOf(Group::Ep);
    const double copiedBytes = tokenBytes * shard.architecture.topK;
    Trip trip{.seconds = link.allToAllSeconds(copiedBytes), .epBytes = link.gatherBytes(copiedBytes)};
    const Link tensorLink = shard.linkOf(Group::Etp);
    trip.seconds += tensorLink.gatherSeconds(2 * sizes.evenRows * sizes.outer);
    trip.etpBytes = tensorLink.gatherBytes(2 * sizes.evenRows * sizes.outer);
    return trip;
}

/// DeepEP and HybridEP send a token once to each GPU, or NVLink domain, that holds any of its experts.
Trip fusedTrip(const Shard& shard, double tokenBytes) {
    const Architecture& architecture = shard.architecture;
    const Axis group{shard.plan.ep * shard.plan.etp(), 1};
    const Link link = shard.linkOf(group);
    const double domains = link.islands();
    const double visits = architecture.topK * shard.plan.etp();
    const auto placesReached = [&](double places) { return places * (1 - std::pow(1 - 1 / places, visits)); };
    double domainsReached = placesReached(domains);
    if (architecture.routerGroupTopK > 0) {
        // A token chooses among a few groups of experts, and misses a domain only by missing all the groups there.
        const double groups = std::max(1, architecture.routerGroups);
        const double missedShare = 1 - std::min(1.0, architecture.routerGroupTopK / groups);
        const double allowedDomains = domains * (1 - std::pow(missedShare, std::max(1.0, groups / domains)));
        domainsReached = std::min(domainsReached, std::max(1.0, allowedDomains));
    }
    Trip trip{.epBytes = tokenBytes * placesReached(group.size) * (1 - 1.0 / group.size)};
    trip.seconds = link.fusedSeconds(trip.epBytes, tokenBytes * domainsReached * (1 - 1 / domains));
    return trip;
}

Trip tripOf(const Shard& shard, const ExpertSizes& sizes) {
    const double tokenBytes = 2 * shard.ownTokens * sizes.outer;
    if (shard.plan.hasFusedDispatcher())
        return fusedTrip(shard, tokenBytes);
    if (shard.plan.dispatcher == Dispatcher::AllGather)
        return allGatherTrip(shard, tokenBytes);
    return allToAllTrip(shard, sizes, tokenBytes);
}

/// Of the busiest GPU, over the even share. The fewer experts each GPU has, the less their loads even out.
double busiestLoad(const Shard& shard, const ExpertSizes& sizes) {
    const KernelOverheads& overheads = shard.hardware.overheads;
    if (overheads.routingSkew == 0 || shard.plan.ep == 1)
        return 1;
    const double extra = overheads.routingSkew * std::sqrt(std::log(shard.plan.ep)) /
                         std::pow(sizes.count, overheads.routingSkewExponent);
    const double ofEveryToken = shard.plan.ep * std::min(1.0, sizes.count / shard.architecture.topK);
    return std::min({1 + extra, ofEveryToken, overheads.mostExpertLoad});
}

/// `load` is that of the busiest GPU, over the even share.
void timeDispatch(const Shard& shard, const ExpertSizes& sizes, double load, BlockClock& clock) {
    const double sorts = shard.plan.hasFusedDispatcher() ? 1 : 2; // the plain dispatcher sorts on both sides
    const double tokenBytes = 4 * (sorts * sizes.evenRows * load + shard.ownTokens) * sizes.outer;
    const double routerBytes =
        shard.hardware.overheads.routerBytesPerScore * shard.ownTokens * shard.architecture.experts;
    const double sortSeconds = (tokenBytes + routerBytes) / shard.hardware.rates.permuteBytesPerSecond;
    clock.add(TimePart::Elementwise, sortSeconds, sortSeconds);

    const Trip trip = tripOf(shard, sizes); // there and back, in each pass
    const double passSeconds = 2 * trip.seconds * load;
    const double seconds = passSeconds * clock.exposedDispatchShare(2 * passSeconds);
    clock.add(TimePart::Ep, seconds, seconds);
    clock.countSent(Group::Ep, 4 * trip.epBytes);
    clock.countSent(Group::Etp, 4 * trip.etpBytes);
}

void timeRoutedExperts(const Shard& shard, const ExpertSizes& sizes, double rows, BlockClock& clock) {
    const Hardware& hardware = shard.hardware;
    const double firstWidth = shard.gateFactor * sizes.inner;
    const double unfused = hardware.overheads.expertElementwiseShare;
    const double paddedRows =
        rows + sizes.count * hardware.overheads.expertRampRows; // each expert ends in half-empty tiles
    clock.linear({Module::Fc1, paddedRows, sizes.outer, firstWidth, sizes.count, unfused},
                 hardware.rates.expertFlopsPerSecond);
    const double start = clock.mark();
    clock.elementwise(unfused * 2 * rows * (firstWidth + sizes.inner));
    if (shard.recomputes(Module::MoeActivation) && !shard.recomputes(Module::Moe))
        clock.recomputeSince(start);
    clock.linear({Module::Fc2, paddedRows, sizes.inner, sizes.outer, sizes.count, unfused},
                 hardware.rates.expertFlopsPerSecond);
    if (shard.architecture.linearBias) // not fused into a grouped product
        clock.elementwise(unfused * hardware.overheads.expertBiasBytesPerValue * rows * (firstWidth + sizes.outer));
    if (shard.plan.graphs.holdsEveryKernel)
        return;
    // Without fixed shapes the CPU waits for the token counts, and then launches each expert's products.
    if (shard.plan.routing != Routing::TokenDrop)
        clock.add(TimePart::Launch, hardware.host.moeSyncSeconds, 0);
    const double launchSeconds = sizes.count * hardware.host.expertSeconds;
    clock.add(TimePart::Launch, launchSeconds, 2 * launchSeconds);
}

void checkExpertSharding(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    const int tp = tpForWidths(plan);
    const int etp = plan.givenEtp.value_or(tp);
    findings.errorIf(architecture.experts % plan.ep != 0, "experts-by-ep", {"ep"},
                     "{} experts cannot be shared among ep = {} GPUs.", architecture.experts, plan.ep);
    findings.errorIf(architecture.expertFfn % etp != 0, "expert-ffn-by-etp", {"etp", "tp"},
                     "Experts of width {} cannot be shared among etp = {} GPUs.", architecture.expertFfn, etp);
    findings.errorIf(architecture.sharedFfn % tp != 0, "shared-ffn-by-tp", {"tp"},
                     "A shared expert of width {} cannot be shared among tp = {} GPUs.", architecture.sharedFfn, tp);
    findings.errorIf(plan.tp > 1 && !plan.sequenceParallel(), "moe-needs-sequence-parallel",
                     {"sequence_parallel", "tp"}, "MoE layers refuse to train at tp = {} without sequence parallelism.",
                     plan.tp);
}

class MoeKind : public BlockKind {
public:
    [[nodiscard]] BlockParameters parameters(const Architecture& architecture,
                                             const Sharding& sharding) const override {
        const double hidden = architecture.hidden;
        const BlockParameters shared = mlpParameters(architecture, hidden, architecture.sharedFfn / sharding.tp);
        const BlockParameters expert =
            mlpParameters(architecture, expertInputWidth(architecture), architecture.expertFfn / sharding.etp);
        const double latentProjections = 2 * hidden * architecture.expertLatent;
        const double router = architecture.experts * (architecture.linearBias ? hidden + 1 : hidden);
        const double sharedGate = architecture.hasSharedGate() ? hidden : 0;
        return {.dense = shared.dense + latentProjections + router + sharedGate + normParameters(architecture) * hidden,
                .matrices = shared.matrices + latentProjections,
                .expert = architecture.experts / sharding.ep * expert.dense};
    }

    [[nodiscard]] BlockFlops flops(const Architecture& architecture, double /*seqLen*/) const override {
        const BlockParameters whole = parameters(architecture, Sharding::whole(architecture));
        return {.matrices = 2 * (whole.matrices + whole.expert * architecture.topK / architecture.experts)};
    }

    /// The experts of one GPU share an adapter.
    [[nodiscard]] double adapterParameters(const Shard& shard) const override {
        const ExpertSizes sizes(shard);
        return mlpAdapterParameters(shard, sizes.sharedInner) + mlpAdapterParameters(shard, sizes.inner);
    }

    [[nodiscard]] BlockMemory memory(const Shard& shard) const override {
        const Resolved& plan = shard.plan;
        const Architecture& architecture = shard.architecture;
        const MemoryAllowances& allowances = shard.hardware.memory;
        const ExpertSizes sizes(shard);
        const double rows = plan.ep > 1 ? sizes.evenRows * allowances.routingGrowth : sizes.evenRows;
        // Over many layers uneven routing averages out; within one, a GPU with few experts can get far more.
        const double burst =
            allowances.routingBurst * std::min(allowances.mostPeersForEachExpert, (plan.ep - 1) / sizes.count);
        BlockMemory counted{.keptBytes = shard.frameBytes(shard.recomputes(Module::Norm) ? 0 : 2),
                            .workBytes =
                                shard.gradientBytes(rows * (1 + burst), shard.gateFactor * sizes.inner, sizes.outer),
                            .furtherPlaceholderValues = mlpParameters(architecture, sizes.outer, sizes.inner).dense};
        if (plan.dispatcher == Dispatcher::AllGather)
            counted.workBytes += 4 * shard.streamValues * plan.ep * plan.etp();

        constexpr double routerBytesPerScore = 9; // logits and probabilities in FP32, and a mask
        const double routingBytes =
            shard.ownTokens * (routerBytesPerScore * architecture.experts + 2 * architecture.expertLatent);
        const double rowBytes = sizes.outer * shard.keptInputBytes(Module::Fc1) +
                                mlpActivationBytes(shard, sizes.inner, !shard.recomputes(Module::MoeActivation));
        counted.keepUnless(shard.recomputes(Module::Moe), routingBytes + rows * rowBytes);

        double sharedBytes = shard.tokens * mlpActivationBytes(shard, sizes.sharedInner);
        if (shard.valueBytes < 2 && architecture.sharedFfn > 0) // it keeps a quantized copy of the norm's output
            sharedBytes += shard.streamValues * shard.keptInputBytes(Module::Fc1);
        counted.keepUnless(shard.recomputes(Module::Moe) || shard.recomputes(Module::SharedExperts), sharedBytes);
        return counted;
    }

    void time(const Shard& shard, BlockClock& clock) const override {
        const Architecture& architecture = shard.architecture;
        const Hardware& hardware = shard.hardware;
        const ExpertSizes sizes(shard);
        const bool isRecomputed = shard.recomputes(Module::Moe);
        clock.normAndResidual();
        const double start = clock.mark();
        clock.linear({.rows = shard.ownTokens, .inputs = shard.hidden, .outputs = double(architecture.experts)},
                     hardware.rates.bf16FlopsPerSecond);
        if (architecture.expertLatent > 0)
            clock.linear({.rows = shard.ownTokens, .inputs = shard.hidden, .outputs = 2 * sizes.outer});
        if (architecture.sharedFfn > 0) {
            const double sharedStart = clock.mark();
            timeMlp(shard, sizes.sharedInner, clock);
            clock.tensorTraffic();
            if (shard.recomputes(Module::SharedExperts) && !isRecomputed)
                clock.recomputeSince(sharedStart);
        }
        const double load = busiestLoad(shard, sizes);
        timeRoutedExperts(shard, sizes, sizes.evenRows * load, clock);
        timeDispatch(shard, sizes, load, clock);
        if (isRecomputed)
            clock.recomputeSince(start);

        // A graph can hold the router by itself.
        const HostCosts& host = hardware.host;
        const double expertShare = clock.launchShare(Module::Moe);
        const double routerShare = std::min(expertShare, clock.launchShare(Module::MoeRouter));
        clock.waitForLaunches(host.moeSeconds * (isRecomputed ? 1 + host.forwardShare : 1),
                              std::lerp(expertShare, routerShare, host.routerShare));
    }

    void check(const Resolved& plan, Findings& findings) const override {
        const Architecture& architecture = plan.architecture();
        if (architecture.experts == 0)
            return;
        const std::vector<int>& marks = architecture.moeLayers.marks;
        findings.errorIf(!architecture.hybrid && !marks.empty() && std::ssize(marks) != architecture.layers,
                         "moe-layer-freq-length", {"model"}, "moe_layer_freq lists {} layers, but the model has {}.",
                         marks.size(), architecture.layers);
        if (architecture.linearBias) {
            const Findings::Keys keys{"etp", "target", "model"};
            if (!findings.errorIf(!plan.can().buildExpertBiases, "moe-with-bias", keys,
                                  "{} has no experts with biases.", plan.knownRelease().core))
                findings.errorIf(plan.etp() > 1 || architecture.sharedFfn > 0, "moe-with-bias", keys,
                                 "Experts with biases need etp = 1 and no shared expert; etp is {}.", plan.etp());
        }

        findings.errorIf(architecture.topK > architecture.experts, "topk-above-experts", {"model"},
                         "Each token is to visit {} experts, but there are {}.", architecture.topK,
                         architecture.experts);
        if (plan.model->has(Moe))
            checkExpertSharding(plan, findings);
    }
};

} // namespace

const BlockKind& moeKind() {
    static const MoeKind kind;
    return kind;
}

} // namespace meshplan
