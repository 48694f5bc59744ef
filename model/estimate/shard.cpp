#include "model/estimate/shard.h"

namespace meshplan {
namespace {

double bytesPerValue(Precision precision) {
    switch (precision) {
    case Precision::Bf16: return 2;
    case Precision::Fp8Mx:
    case Precision::Fp8Block: return 1 + 1 / 32.0;
    case Precision::Nvfp4: return 0.5 + 1 / 16.0;
    default: return 1;
    }
}

} // namespace

// NOLINTBEGIN(cppcoreguidelines-prefer-member-initializer): the values build on each other
Shard::Shard(const Resolved& plan, const Site& site, const ModuleSet& loraTargets) : adapted(loraTargets) {
    const Architecture& a = plan.architecture();
    tp = plan.tp;
    tokens = 1.0 * plan.seqLen() * plan.microBatch / plan.cp;
    ownTokens = plan.sequenceParallel() ? tokens / tp : tokens;
    hidden = a.hidden;
    const double heads = a.heads / tp;
    const double groups = std::max(1.0, a.queryGroups / tp);
    queries = heads * (a.mla ? a.qkDim + a.ropeDim : a.headDim);
    keys = a.mla ? queries : groups * a.headDim;
    values = a.mla ? heads * a.vDim : keys;
    attended = a.mla ? values : queries;
    mlpInner = a.ffn / tp;
    sharedInner = a.sharedFfn / tp;
    expertInner = double(a.expertFfn) / plan.etp();
    expertOuter = a.expertLatent > 0 ? a.expertLatent : hidden;
    expertRows = ownTokens * a.topK * plan.etp();
    localExperts = double(a.experts) / plan.ep;
    mambaInner = 1.0 * a.mambaHeads * a.mambaHeadDim / tp;
    mambaProjected = 2 * mambaInner + (2.0 * a.mambaGroups * a.mambaState + a.mambaHeads) / tp;
    const double wholeVocab = paddedVocab(a, plan.tp);
    vocab = wholeVocab / tp;
    gate = a.gated ? 2 : 1;
    valueBytes = bytesPerValue(plan.precision);
    domainRanks = nvlinkRanks(plan, site);
    parameters = blockParameters(a, {plan.tp, plan.ep, plan.etp()}, wholeVocab);
    if (a.positions == Positions::Learned) // the job sizes the table to its own sequences
        parameters.dense[PositionTable] = plan.seqLen() * hidden;
    frozen = plan.task == Task::Lora;
    if (frozen) {
        countAdapters(plan);
        return;
    }
    trainedDense = parameters.dense;
    trainedExpert = parameters.expert;
    if (a.visionFrozen)
        trainedDense[Vision] = 0;
}
// NOLINTEND(cppcoreguidelines-prefer-member-initializer)

void Shard::countAdapters(const Resolved& plan) {
    using enum Module;
    const Architecture& a = plan.architecture();
    const auto adapter = [&](Module linear, double widths) {
        return adapted.has(linear) ? plan.loraRank() * widths : 0;
    };
    const double outer = hidden / tp;
    const auto mlp = [&](double inner) {
        return inner > 0 ? adapter(Fc1, outer + gate * inner) + adapter(Fc2, inner + outer) : 0;
    };
    const double inputs = a.mla ? adapter(QueryDown, hidden + a.qRank) + adapter(QueryUp, a.qRank + queries) +
                                      adapter(KvDown, hidden + a.kvRank) + adapter(KvUp, a.kvRank + keys + values)
                                : adapter(Qkv, outer + queries + keys + values);
    trainedDense[Block::Attention] = trainedDense[LocalAttention] = inputs + adapter(Projection, attended + outer);
    trainedDense[Block::Mlp] = mlp(mlpInner);
    trainedDense[Block::Moe] = mlp(sharedInner) + mlp(expertInner);
    trainedDense[Block::Mamba] = adapter(MambaIn, outer + mambaProjected) + adapter(MambaOut, mambaInner + outer);
}

} // namespace meshplan
