#include "model/catalog/blocks.h"

#include <cmath>

namespace meshplan {
namespace {

double normWeights(const Architecture& a) {
    return a.normalization == Normalization::Layer ? 2 : 1;
}

void countAttention(const Architecture& a, double tp, BlockParameters& p) {
    const double h = a.hidden;
    const double heads = a.heads;
    double vectors = normWeights(a) * h + (a.softmax == Softmax::Learnable ? heads / tp : 0);
    if (a.mla) {
        // Transformer Engine keeps the down-projections whole on every rank.
        const double queryInput = a.qRank > 0 ? a.qRank : h;
        p.matrices[Attention] =
            h * (a.qRank + a.kvRank + a.ropeDim) +
            heads * (queryInput * (a.qkDim + a.ropeDim) + 1.0 * a.kvRank * (a.qkDim + a.vDim) + a.vDim * h) / tp;
        vectors += (a.qkNorm ? normWeights(a) * (a.qRank + a.kvRank) : 0) + (a.linearBias ? h : 0);
    } else {
        const double qkv = a.headDim * (heads + 2 * a.queryGroups) / tp;
        p.matrices[Attention] = h * (qkv + a.headDim * heads / tp);
        vectors += (a.qkNorm ? 2 * normWeights(a) * a.headDim : 0) + (a.linearBias || a.qkvBias ? qkv : 0) +
                   (a.linearBias ? h : 0);
    }
    p.matrices[LocalAttention] = p.matrices[Attention];
    p.dense[Attention] = p.dense[LocalAttention] = p.matrices[Attention] + vectors;
}

void countFeedForward(const Architecture& a, Sharding sharding, BlockParameters& p) {
    const double h = a.hidden;
    const double matrices = a.gated ? 3 : 2;
    const auto biases = [&](double inner, double outer) {
        return a.linearBias && inner > 0 ? (matrices - 1) * inner + outer : 0;
    };
    const double inner = double(a.ffn) / sharding.tp;
    p.matrices[Mlp] = matrices * h * inner;
    p.dense[Mlp] = p.matrices[Mlp] + normWeights(a) * h + biases(inner, h);
    if (a.experts == 0)
        return;
    const double shared = double(a.sharedFfn) / sharding.tp;
    const double expertInner = double(a.expertFfn) / sharding.etp;
    const double expertOuter = a.expertLatent > 0 ? a.expertLatent : h;
    p.matrices[Moe] = matrices * h * shared + 2 * h * a.expertLatent;
    p.dense[Moe] = p.matrices[Moe] + normWeights(a) * h + a.experts * (h + (a.linearBias ? 1 : 0)) + biases(shared, h);
    if (a.hasSharedGate())
        p.dense[Moe] += h;
    p.expert[Moe] =
        double(a.experts) / sharding.ep * (matrices * expertOuter * expertInner + biases(expertInner, expertOuter));
}

void countMamba(const Architecture& a, double tp, BlockParameters& p) {
    constexpr double convolutionWidth = 4;
    const double inner = 1.0 * a.mambaHeads * a.mambaHeadDim;
    const double convolved = inner + 2.0 * a.mambaGroups * a.mambaState;
    p.matrices[Mamba] = a.hidden * (2 * inner + convolved + a.mambaHeads) / tp;
    p.dense[Mamba] =
        p.matrices[Mamba] + a.hidden + ((convolutionWidth + 1) * convolved + 3.0 * a.mambaHeads + inner) / tp;
}

} // namespace

double paddedVocab(const Architecture& architecture, int tp) {
    const double multiple = architecture.fixedVocab ? 1 : 1.0 * architecture.vocabMultiple * tp;
    return std::ceil(architecture.vocab / multiple) * multiple;
}

BlockParameters blockParameters(const Architecture& architecture, Sharding sharding, double vocab) {
    const Architecture& a = architecture;
    const double h = a.hidden;
    const double tp = sharding.tp;
    BlockParameters p;
    countAttention(a, tp, p);
    countFeedForward(a, sharding, p);
    if (a.hybrid)
        countMamba(a, tp, p);
    p.dense[Embedding] = p.dense[OutputMatrix] = vocab * h / tp;
    p.dense[PositionTable] = a.positions == Positions::Learned ? a.seqLength * h : 0;
    p.dense[FinalNorm] = normWeights(a) * h;
    p.matrices[MtpJoin] = 2 * h * h / tp;
    p.dense[MtpJoin] = p.matrices[MtpJoin] + 3 * normWeights(a) * h;
    const double width = a.visionHidden;
    p.dense[Vision] = (a.visionLayers * width * (4 * width + (a.visionGated ? 3.0 : 2.0) * a.visionFfn) +
                       4 * width * (4 * width + h)) /
                      tp;
    return p;
}

double keysPerToken(const Architecture& architecture, Block attention, double seqLen) {
    if (attention == LocalAttention && architecture.attentionChunk > 0)
        return std::min<double>(seqLen, architecture.attentionChunk) / 2;
    if (attention == LocalAttention && !architecture.window.empty()) {
        const double window = std::min<double>(seqLen, architecture.window.front() + 1);
        return window - window * window / (2 * seqLen);
    }
    return seqLen / 2;
}

BlockFlops forwardFlops(const Architecture& architecture, double seqLen) {
    const Architecture& a = architecture;
    const BlockParameters whole = blockParameters(a, {}, a.vocab);
    BlockFlops flops;
    flops.matrices.add(whole.matrices, 2);
    flops.matrices[Moe] += a.experts > 0 ? 2 * whole.expert[Moe] * a.topK / a.experts : 0;
    flops.matrices[Logits] = 2 * whole.dense[OutputMatrix];
    flops.matrices[Vision] = 2 * whole.dense[Vision] * a.visionPatches / seqLen;
    const double width = 1.0 * a.heads * (a.mla ? a.qkDim + a.ropeDim + a.vDim : 2 * a.headDim);
    for (const Block block : {Attention, LocalAttention})
        flops.attention[block] = 2 * width * keysPerToken(a, block, seqLen);
    flops.attention[Mamba] = 4.0 * a.mambaHeads * a.mambaHeadDim * a.mambaState;
    return flops;
}

} // namespace meshplan
