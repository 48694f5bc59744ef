// What each module saves for its backward pass, from Megatron-Core's transformer/ and Transformer Engine's
// pytorch/module/. A linear layer keeps its input, in the compute precision, only if its weights learn.
#include "model/estimate/blockmemory.h"

namespace meshplan {
namespace {

class Counter {
public:
    Counter(const Resolved& plan, const Shard& shard, const Hardware& hardware)
        : p(plan), a(plan.architecture()), s(shard), hw(hardware), m_stream(s.ownTokens * s.hidden) {}

    BlockMemory count() {
        attention();
        denseMlp();
        if (a.experts > 0)
            experts();
        if (a.hybrid)
            mamba();
        ends();
        if (p.gradientFusion() && !s.frozen) {
            m.dummies.add(s.parameters.matrices, 2);
            m.dummies[Moe] += a.experts > 0 ? 2 * s.parameters.expert[Moe] / s.localExperts : 0;
            m.dummies[Logits] = 2 * s.parameters.dense[OutputMatrix];
        }
        m.layerInput = 2 * m_stream;
        return m;
    }

private:
    [[nodiscard]] bool redone(Module module) const { return p.recomputeModules.has(module); }
    [[nodiscard]] double inputBytes(Module linear) const { return s.learns(linear) ? s.valueBytes : 0; }

    /// The block's input, the norm's output and statistics, and the dropout mask after the block.
    [[nodiscard]] double frame(double normOutputBytes) const {
        const double graphs = p.graphs.areOn() && !p.graphs.spanIteration() ? hw.graphBytes : 0;
        return m_stream * (2 + normOutputBytes + (a.hiddenDropout > 0 ? 1 : 0) + graphs) + 4 * s.ownTokens;
    }

    /// Bytes for each row of an MLP: the activation's input and output.
    [[nodiscard]] double activation(double inner, bool outputKept = true) const {
        return inner * (s.gate * (p.fp8ActivationInput ? 1 : 2) + (outputKept ? inputBytes(Module::Fc2) : 0));
    }

    /// A backward pass holds the gradients of a product's input and output, and its input gathered over tp.
    [[nodiscard]] double gradients(double rows, double inner, double outer) const {
        return hw.backwardWork * 2 * rows * (inner + 2 * outer);
    }

    void attention() {
        const double qkv = 2 * s.tokens * (s.queries + s.keys + s.values);
        const double output = 2 * s.tokens * s.attended;
        double kept = output + 4 * s.tokens * a.heads / s.tp;
        double work = gradients(s.tokens, 2 * (s.queries + s.keys + s.values), s.hidden);
        if (a.mla) {
            // Only a norm that is fused into the next product can be recomputed for free, and MLA's is not.
            kept += frame(redone(Module::Norm) ? 0 : s.valueBytes * (a.qRank > 0 && s.valueBytes < 2 ? 2 : 1));
            kept += s.ownTokens * (a.qRank + a.kvRank) * (2 + s.valueBytes);
            (redone(Module::MlaUp) ? work : kept) += qkv;
        } else {
            kept += frame(inputBytes(Module::Qkv)) + qkv;
            if (a.qkNorm || a.qkL2Norm)
                kept += s.tokens * (s.queries + s.keys) * (2 + 4.0 / a.headDim);
        }
        // The projection reuses the attention's BF16 output, except that delayed scaling keeps an FP8 copy.
        if (p.precision == Precision::Fp8Delayed && !s.frozen)
            kept += output / 2;
        if (p.cp > 1 && p.cpComm == CpComm::AllToAll)
            kept += output;
        if (p.cp > 1 && p.cpComm != CpComm::AllToAll)
            work += 2 * s.tokens * (s.keys + s.values) * (p.cpComm == CpComm::AllGather ? 2 * p.cp : 4);
        m.kept[Attention] = m.kept[LocalAttention] = kept;
        m.work[Attention] = m.work[LocalAttention] = work;
    }

    void denseMlp() {
        const double inside = s.tokens * activation(s.mlpInner) + m_stream * inputBytes(Module::Fc1);
        m.kept[Mlp] = frame(0);
        m.work[Mlp] = gradients(s.tokens, s.gate * s.mlpInner, s.hidden);
        (redone(Module::Mlp) ? m.work : m.kept)[Mlp] += inside;
    }

    void experts() {
        const double rows = s.expertRows * (p.ep > 1 ? hw.routingGrowth : 1);
        const double router = s.ownTokens * a.experts * 9;
        const double dispatched = rows * s.expertOuter * inputBytes(Module::Fc1);
        const double routed = dispatched + rows * activation(s.expertInner, !redone(Module::MoeActivation));
        const double quantizedInput = s.valueBytes < 2 && a.sharedFfn > 0 ? m_stream * inputBytes(Module::Fc1) : 0;
        const double shared = s.tokens * activation(s.sharedInner) + quantizedInput;
        const bool whole = redone(Module::Moe);
        m.kept[Moe] = frame(redone(Module::Norm) ? 0 : 2);
        // Over many layers uneven routing averages out; within one, a GPU with few experts can get far more. No run has
        // shown more than four peers' worth for each expert.
        const double burst = hw.routingBurst * std::min(4.0, (p.ep - 1) / s.localExperts);
        m.work[Moe] = gradients(rows * (1 + burst), s.gate * s.expertInner, s.expertOuter);
        (whole ? m.work : m.kept)[Moe] += router + routed + 2 * s.ownTokens * a.expertLatent;
        (whole || redone(Module::SharedExperts) ? m.work : m.kept)[Moe] += shared;
        if (p.dispatcher == Dispatcher::AllGather)
            m.work[Moe] += 4 * m_stream * p.ep * p.etp();
    }

    void mamba() {
        m.kept[Mamba] = frame(inputBytes(Module::MambaIn)) +
                        s.tokens * (2 * s.mambaProjected + s.mambaInner * (2 + inputBytes(Module::MambaOut)));
        const double states = 4 * s.tokens / 128 * s.mambaInner * a.mambaState; // one for each chunk of 128 tokens
        m.work[Mamba] = gradients(s.tokens, 2 * s.mambaProjected, s.hidden) + 2 * states;
    }

    /// Bytes for each logit: kept until the backward pass, and at the loss's own peak.
    [[nodiscard]] std::pair<int, int> logitBytes() const {
        if (p.crossEntropy == CrossEntropy::Te)
            return {2, 2};
        if (p.crossEntropy == CrossEntropy::Native)
            return {4, 10};
        return {4, 6};
    }

    void ends() {
        const auto [kept, peak] = logitBytes();
        const double logits = s.tokens * s.vocab;
        m.kept[Logits] = kept * logits + 2 * m_stream;
        m.work[Logits] = (peak - kept) * logits + 2 * s.tokens * s.hidden;
        m.kept[FinalNorm] = 2 * m_stream;
        m.kept[MtpJoin] = 10 * m_stream;
        m.kept[Embedding] = a.hiddenDropout > 0 ? m_stream : 0;
        m.work[Embedding] = s.frozen ? 0 : 2 * s.parameters.dense[Embedding]; // PyTorch makes a dense gradient
        m.deferredOutput = 2 * logits + 2 * m_stream;
        const double towerLayer =
            1.0 * p.microBatch * a.visionPatches *
            (8.0 * a.visionHidden + (8.0 * a.visionHidden + (a.visionGated ? 6.0 : 4.0) * a.visionFfn) / s.tp);
        m.kept[Vision] = a.visionFrozen || s.frozen ? 0 : a.visionLayers * towerLayer;
    }

    const Resolved& p;
    const Architecture& a;
    const Shard& s;
    const Hardware& hw;
    double m_stream; ///< values in the residual stream on this GPU
    BlockMemory m;
};

} // namespace

BlockMemory blockMemory(const Resolved& plan, const Shard& shard, const Hardware& hardware) {
    return Counter(plan, shard, hardware).count();
}

} // namespace meshplan
