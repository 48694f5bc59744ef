#include "model/estimate/blocktime.h"

#include "model/estimate/links.h"

#include <cmath>

namespace meshplan {
namespace {

using enum TimePart;

class Timer {
public:
    Timer(const Resolved& plan, const Shard& shard, const Hardware& hardware, BlockTime& result)
        : p(plan), a(plan.architecture()), s(shard), hw(hardware), t(result),
          m_tp(axisOf(p, Group::Tp), s.domainRanks, hw), m_stream(2 * s.ownTokens * s.hidden) {}

    void run() {
        for (const Block block : {Attention, LocalAttention})
            if (p.model->has(block) || p.model->mtpBlocks()[block] > 0)
                attention(block);
        denseMlp();
        if (a.experts > 0)
            experts();
        if (a.hybrid)
            mamba();
        ends();
    }

private:
    [[nodiscard]] bool redone(Module module) const { return p.recomputeModules.has(module); }

    /// Adds work to the block being timed; `backward` is what its backward pass takes.
    void add(TimePart part, double forward, double backward) {
        t.parts[size_t(part)][m_block] += forward + backward;
        m_forward += forward;
        m_total += forward + backward;
    }

    void recomputeIf(bool wanted, double forwardBefore) {
        if (wanted)
            add(Recompute, 0, m_forward - forwardBefore);
    }

    /// Ends the block. The CPU queues kernels while the GPU runs, so the slower of the two sets the pace; they drift
    /// in and out of step, which rounds the corner.
    void finish(double launchSeconds) {
        const double ratio = launchSeconds * launchSeconds / (m_total * m_total);
        const double waiting = m_total > 0 ? m_total * (std::sqrt(std::sqrt(1 + ratio * ratio)) - 1) : 0;
        add(Launch, waiting / 2, waiting / 2);
        t.forward[m_block] = std::exchange(m_forward, 0);
        t.total[m_block] = std::exchange(m_total, 0);
    }

    [[nodiscard]] double launchShare(Module part) const {
        if (p.graphs.holdsEveryKernel)
            return 0;
        return p.graphs.hold(part) ? hw.graphedShare : 1;
    }

    void elementwise(double bytes) { add(Elementwise, bytes / hw.elementwiseBytes, 1.5 * bytes / hw.elementwiseBytes); }

    /// `count` products that share `rows` rows, each with its own `in` x `out` matrix.
    void linear(double rows, double in, double out, double flops, Module name, double count = 1) {
        const double weights = count * in * out;
        const double once = 2 * rows * in * out / flops +
                            (s.valueBytes * (rows * in + weights) + 2 * rows * out) / hw.operandBytes +
                            hw.kernelSeconds;
        const double accumulate = weights * p.optimizer.gradientBytes * (p.gradientFusion() ? 2 : 3) / hw.gradientBytes;
        add(Matrices, once, s.frozen ? once : 2 * once + accumulate);
        if (flops != hw.bf16Flops)
            add(Elementwise, hw.castPasses * rows * in / hw.elementwiseBytes,
                hw.castPasses * rows * out / hw.elementwiseBytes);
        if (s.frozen && s.learns(name))
            elementwise(hw.adapterPasses * 2 * rows * (in + out));
    }

    /// One gather and one scatter of the residual stream in each pass.
    void tensorTraffic(double exposed) {
        if (p.tp == 1)
            return;
        const double bytes = 2 * s.tokens * s.hidden;
        const double seconds = 2 * m_tp.gatherSeconds(bytes) * (p.sequenceParallel() ? exposed : 1);
        add(Tp, seconds, seconds);
        t.tpBytes[m_block] = (p.sequenceParallel() ? 5 : 4) * m_tp.gatherBytes(bytes);
    }

    void normAndResidual() {
        const double before = m_forward;
        elementwise(2 * m_stream);
        recomputeIf(redone(Module::Norm), before);
        elementwise((a.hiddenDropout > 0 ? 4 : 3) * m_stream);
    }

    void contextTraffic(double core) {
        const Link link(axisOf(p, Group::Cp), s.domainRanks, hw);
        const double keysAndValues = 2 * s.tokens * (s.keys + s.values);
        if (p.cpComm == CpComm::P2p) {
            const double ring = (p.cp - 1) * link.sendSeconds(keysAndValues);
            const double merging =
                hw.ringOverhead * (p.cp - 1) * (2 * s.tokens * s.attended / hw.elementwiseBytes + hw.kernelSeconds);
            add(Cp, std::max(0.0, ring - core) + merging,
                std::max(0.0, 2 * ring - hw.attentionBackward * core) + 2 * merging);
            t.cpBytes[m_block] = 3 * (p.cp - 1) * keysAndValues;
        } else {
            const bool heads = p.cpComm == CpComm::AllToAll;
            const double bytes = heads ? keysAndValues + 2 * s.tokens * (s.queries + s.attended) : p.cp * keysAndValues;
            const double seconds =
                heads ? link.sendSeconds(link.gatherBytes(bytes)) / hw.allToAllEfficiency : link.gatherSeconds(bytes);
            add(Cp, seconds, heads ? seconds : 2 * seconds);
            t.cpBytes[m_block] = (heads ? 2 : 3) * link.gatherBytes(bytes);
        }
    }

    void attention(Block block) {
        m_block = block;
        normAndResidual();
        const double qkv = s.queries + s.keys + s.values;
        if (a.mla)
            linear(s.ownTokens, s.hidden, a.qRank + a.kvRank + a.ropeDim, hw.matrixFlops, Module::KvDown);
        double before = m_forward;
        if (a.mla) {
            linear(s.tokens, a.qRank > 0 ? a.qRank : s.hidden, s.queries, hw.matrixFlops, Module::QueryUp);
            linear(s.tokens, a.kvRank, s.keys + s.values, hw.matrixFlops, Module::KvUp);
        } else {
            linear(s.tokens, s.hidden, qkv, hw.matrixFlops, Module::Qkv);
        }
        elementwise(4 * s.tokens * qkv * (!a.mla && (a.qkNorm || a.qkL2Norm) ? 2 : 1));
        recomputeIf(a.mla && redone(Module::MlaUp), before);

        before = m_forward;
        // Short rows of keys leave the kernel's tiles half empty, as if each were hw.rampRows longer.
        const double keys = keysPerToken(a, block, p.seqLen()) + hw.rampRows;
        const double rows = s.tokens + hw.tailRows * s.tp / a.heads;
        const double core = 2 * rows * (s.queries + s.attended) * keys / hw.attentionFlops + hw.kernelSeconds;
        add(AttentionCore, core, hw.attentionBackward * core);
        if (p.cp > 1)
            contextTraffic(core);
        recomputeIf(redone(Module::CoreAttention), before);
        linear(s.tokens, s.attended, s.hidden, hw.matrixFlops, Module::Projection);
        tensorTraffic(hw.tpExposed);
        finish(hw.launchSeconds * launchShare(Module::Attention) *
               ((a.mla ? 2 : 1) + (p.cpComm == CpComm::P2p ? 0.25 * (p.cp - 1) : 0)));
    }

    void mlp(double inner) {
        linear(s.tokens, s.hidden, s.gate * inner, hw.matrixFlops, Module::Fc1);
        elementwise(2 * s.tokens * inner * (s.gate + 1));
        linear(s.tokens, inner, s.hidden, hw.matrixFlops, Module::Fc2);
    }

    void denseMlp() {
        m_block = Mlp;
        normAndResidual();
        const double before = m_forward;
        mlp(s.mlpInner);
        tensorTraffic(hw.tpExposed);
        recomputeIf(redone(Module::Mlp), before);
        finish(0.6 * hw.launchSeconds * launchShare(Module::Mlp));
    }

    /// One trip of this GPU's tokens to their experts.
    [[nodiscard]] double dispatchSeconds() const {
        const double token = 2 * s.ownTokens * s.expertOuter;
        const Axis both{p.ep * p.etp(), 1};
        if (p.dispatcher == Dispatcher::AllGather) {
            const Link link(both, s.domainRanks, hw);
            t.epBytes[Moe] = 4 * link.gatherBytes(token * both.size);
            return link.gatherSeconds(token * both.size);
        }
        const bool fused = p.dispatcher != Dispatcher::AllToAll;
        const Axis axis = fused ? both : axisOf(p, Group::Ep);
        const double visits = fused ? a.topK * p.etp() : a.topK;
        const double domains = double(axis.size) / membersInDomain(axis, s.domainRanks);
        // The fused kernels send a token once to each place that holds any of its experts.
        const auto copies = [&](double places) {
            return fused ? places * (1 - std::pow(1 - 1 / places, visits)) : visits;
        };
        const double near = token * copies(axis.size) * (1 - 1.0 / axis.size);
        const double reach = fused && a.routerGroupTopK > 0
                                 ? std::max(1.0, domains * a.routerGroupTopK / std::max(1, a.routerGroups))
                                 : visits;
        const double far = domains > 1 ? token * std::min(reach, copies(domains)) * (1 - 1 / domains) : 0;
        t.epBytes[Moe] = 4 * near;
        double seconds =
            std::max(near / (hw.nvlinkBytes * (fused ? hw.fusedDispatchEfficiency : hw.allToAllEfficiency)),
                     far / (hw.networkBytes * (fused ? hw.networkDispatchEfficiency : hw.networkAllToAllEfficiency)));
        if (axis.size > 1)
            seconds += domains > 1 ? hw.networkLatency : hw.nvlinkLatency;
        if (!fused && p.etp() > 1) {
            const Link link(axisOf(p, Group::Etp), s.domainRanks, hw);
            seconds += link.gatherSeconds(2 * s.expertRows * s.expertOuter);
            t.etpBytes[Moe] = 4 * link.gatherBytes(2 * s.expertRows * s.expertOuter);
        }
        return seconds;
    }

    void experts() {
        m_block = Moe;
        normAndResidual();
        const double start = m_forward;
        linear(s.ownTokens, s.hidden, a.experts, hw.bf16Flops, Module::Unknown);
        if (a.expertLatent > 0)
            linear(s.ownTokens, s.hidden, 2 * s.expertOuter, hw.matrixFlops, Module::Unknown);
        if (a.sharedFfn > 0) {
            const double before = m_forward;
            mlp(s.sharedInner);
            tensorTraffic(1);
            recomputeIf(redone(Module::SharedExperts) && !redone(Module::Moe), before);
        }
        const double busiest = p.ep > 1 ? hw.routingDelay : 1;
        const double rows = s.expertRows * busiest;
        const bool fused = p.dispatcher == Dispatcher::DeepEp || p.dispatcher == Dispatcher::HybridEp;
        // The plain dispatcher sorts the tokens on both sides of its exchange.
        const double permuting =
            (4 * (rows * (fused ? 1 : 2) + s.ownTokens) * s.expertOuter + 32 * s.ownTokens * a.experts) /
            hw.permuteBytes;
        add(Elementwise, permuting, permuting);
        const double trips = 2 * dispatchSeconds() * busiest * hw.dispatchExposed;
        add(Ep, trips, trips);
        linear(rows, s.expertOuter, s.gate * s.expertInner, hw.expertFlops, Module::Fc1, s.localExperts);
        const double before = m_forward;
        elementwise(2 * rows * s.expertInner * (s.gate + 1));
        recomputeIf(redone(Module::MoeActivation) && !redone(Module::Moe), before);
        linear(rows, s.expertInner, s.expertOuter, hw.expertFlops, Module::Fc2, s.localExperts);
        if (a.linearBias) // not fused into a grouped product
            elementwise(hw.biasBytes * rows * (s.gate * s.expertInner + s.expertOuter));
        if (!p.graphs.holdsEveryKernel) {
            // Without fixed shapes the CPU waits for the token counts, and then launches each expert's products.
            const double sync = p.routing == Routing::TokenDrop ? 0 : hw.moeSyncSeconds;
            add(Launch, sync + s.localExperts * hw.expertSeconds, 2 * s.localExperts * hw.expertSeconds);
        }
        recomputeIf(redone(Module::Moe), start);
        const double whole = launchShare(Module::Moe);
        finish(hw.moeLaunchSeconds * (whole + std::min(whole, launchShare(Module::MoeRouter))) / 2 *
               (redone(Module::Moe) ? 1.4 : 1));
    }

    void mamba() {
        m_block = Mamba;
        normAndResidual();
        linear(s.tokens, s.hidden, s.mambaProjected, hw.matrixFlops, Module::MambaIn);
        const double scan = 4 * s.tokens * s.mambaInner * (a.mambaState + 128) / hw.scanFlops;
        add(AttentionCore, scan, 3 * scan);
        if (p.cp > 1) {
            const Link link(axisOf(p, Group::Cp), s.domainRanks, hw);
            t.cpBytes[Mamba] = 2 * link.gatherBytes(2 * s.tokens * (s.mambaProjected + s.mambaInner));
            const double seconds = link.sendSeconds(t.cpBytes[Mamba] / 2) / hw.allToAllEfficiency;
            add(Cp, seconds, seconds);
        }
        linear(s.tokens, s.mambaInner, s.hidden, hw.matrixFlops, Module::MambaOut);
        tensorTraffic(hw.tpExposed);
        finish(1.5 * hw.launchSeconds * launchShare(Module::Mamba));
    }

    [[nodiscard]] int bytesMovedPerLogit() const {
        if (p.crossEntropy == CrossEntropy::Te)
            return 4;
        return p.crossEntropy == CrossEntropy::Native ? 12 : 24;
    }

    void ends() {
        m_block = Logits;
        linear(s.tokens, s.hidden, s.vocab, hw.bf16Flops, Module::Unknown);
        elementwise(s.tokens * s.vocab * bytesMovedPerLogit());
        tensorTraffic(0.5);
        finish(0);
        m_block = Embedding;
        add(Elementwise, 2 * m_stream / hw.elementwiseBytes,
            s.frozen ? 0 : 10 * s.parameters.dense[Embedding] / hw.elementwiseBytes);
        tensorTraffic(0.5);
        finish(0);
        if (p.mtpLayers() > 0) {
            m_block = MtpJoin;
            elementwise(8 * m_stream);
            linear(s.tokens, 2 * s.hidden, s.hidden / s.tp, hw.matrixFlops, Module::Unknown);
            tensorTraffic(1);
            finish(0);
        }
        if (a.visionLayers > 0) {
            m_block = Vision;
            const double once = 2 * s.parameters.dense[Vision] * a.visionPatches * p.microBatch / hw.bf16Flops +
                                10 * a.visionLayers * hw.kernelSeconds;
            const bool learns = !a.visionFrozen && !s.frozen;
            add(Matrices, once, learns ? 2 * once : 0);
            finish((learns ? 1.6 : 0.6) * a.visionLayers * hw.launchSeconds * launchShare(Module::Attention));
        }
    }

    const Resolved& p;
    const Architecture& a;
    const Shard& s;
    const Hardware& hw;
    BlockTime& t;
    Link m_tp;
    double m_stream; ///< bytes of the residual stream on this GPU
    Block m_block = Attention;
    double m_forward = 0;
    double m_total = 0;
};

} // namespace

BlockTime blockTime(const Resolved& plan, const Shard& shard, const Hardware& hardware) {
    BlockTime result;
    Timer(plan, shard, hardware, result).run();
    return result;
}

} // namespace meshplan
