#include "model/plan/resolved.h"

namespace meshplan {
namespace {

/// The overlap of dispatch schedules the feed-forward parts itself, so they cannot be in a graph.
ModuleSet partsBesideExperts(const Model& model, bool overlapsDispatch) {
    Strings parts{"attn"};
    if (model.has(Block::Mlp) && !overlapsDispatch)
        parts.emplace_back("mlp");
    if (model.has(Block::Mamba))
        parts.emplace_back("mamba");
    return ModuleSet(parts);
}

} // namespace

bool Resolved::Graphs::hold(Module part) const {
    if (extent == Extent::Iteration)
        return holdsEveryKernel || part != Module::Moe;
    return extent == Extent::Layers && (scope.empty() || scope.has(part));
}

Resolved::Resolved(Plan plan) : Plan(std::move(plan)) {
    settle();
}

void Resolved::settle() {
    settleData();
    settleWeights();
    settleOptimizer();
    settleGraphs();
    settleOverlap();
    // NCCL cannot register expandable segments, and some launchers drop them for CUDA graphs.
    const bool suitsGraphs = !graphs.areOn() || knownRelease().defaults.expandableSegmentsWithGraphs;
    expandableSegments = givenExpandableSegments.value_or(!userBuffers && suitsGraphs);
}

void Resolved::settleData() {
    using enum Data::Tokenizer;
    data.kind = dataKind();
    const bool isMock = data.kind == DataKind::Mock;
    data.isPrepared = !isMock && architecture().visionLayers == 0;
    data.hasExamples = !isMock && fineTunesText();
    data.packsByDefault = data.hasExamples && !architecture().hybrid;
    data.isPacked = fineTunesText() && givenPackedSequences.value_or(microBatch == 1 && data.packsByDefault);
    if (!givenTokenizer)
        data.tokenizer = isMock ? None : OfModel;
    else if (givenTokenizer == "none")
        data.tokenizer = None;
    else
        data.tokenizer = givenTokenizer == "model" ? OfModel : Named;
}

void Resolved::settleWeights() {
    using enum Weights::Source;
    const bool isMockBenchmark = data.kind == DataKind::Mock && can().fineTuneOnMockData;
    const bool canImport = fineTunesText() || can().importVisionWeights;
    if (!initialCheckpoint.empty())
        weights.source = Checkpoint;
    else if (task != Task::Pretrain && canImport && !isMockBenchmark)
        weights.source = Import;
    else
        weights.source = Random;
    weights.takesTrainingState = weights.source == Checkpoint && task == Task::Pretrain && !initialWeightsOnly;

    // Transformer Engine reads the delayed scales of FP8 experts before Megatron has joined each expert's part.
    const bool savesExperts = model->has(Block::Moe) && task != Task::Lora && data.kind == DataKind::Own;
    weights.canResumeQuantized = precision != Precision::Fp8Delayed || !savesExperts;
    const bool byDefault = isFp8() && precision != Precision::Fp8Block && weights.canResumeQuantized;
    weights.areQuantized = precision != Precision::Bf16 && givenQuantizedWeights.value_or(byDefault);
}

void Resolved::settleOptimizer() {
    // A recipe that trains with Muon shards its state in its own way, and takes none of Adam's settings.
    const bool isAdam = !recipe().muon;
    optimizer.algorithm = isAdam ? Optimizer::Algorithm::Adam : Optimizer::Algorithm::Muon;
    optimizer.isDistributed = isAdam && (distributedOptimizer || fsdp);
    optimizer.isSharded = optimizer.isDistributed || !isAdam;
    optimizer.isPrecisionAware = isAdam && precisionAwareOptimizer;
    optimizer.hasBf16Moments = isAdam && adamMoments == Moments::Bf16;
    optimizer.gradientBytes = gradReduceInFp32 ? 4 : 2;
    // The precision-aware optimizer stores only the 16 bits that a BF16 weight lacks.
    optimizer.masterWeightBytes = optimizer.isPrecisionAware && !weights.areQuantized ? 2 : 4;
    optimizer.momentBytes = isAdam && !optimizer.hasBf16Moments ? 8 : 4;
}

void Resolved::settleGraphs() {
    const bool wantsIteration = graphScope.has(Module::FullIteration);
    const bool usesEngine = can().graphPartsOfLayers && !wantsIteration;
    graphs = {.impl = givenGraphImpl.value_or(usesEngine ? GraphImpl::TransformerEngine : GraphImpl::Local)};
    if (!cudaGraphs)
        return;
    if (wantsIteration) {
        graphs.extent = Graphs::Extent::Iteration;
        graphs.stashesTokens = hasDroplessExperts() && can().stashTokens && dispatcher == Dispatcher::HybridEp;
        graphs.holdsEveryKernel =
            !hasDroplessExperts() || (graphs.stashesTokens && release() >= knownRelease().stashesTokensSince);
        return;
    }
    graphs.skipsExperts = graphScope.empty() && hasDroplessExperts();
    if (graphs.skipsExperts && !can().graphPartsOfLayers)
        return;
    graphs.extent = Graphs::Extent::Layers;
    graphs.scope = graphs.skipsExperts ? partsBesideExperts(*model, a2aOverlap) : graphScope;
}

void Resolved::settleOverlap() {
    overlap.tensor = tpCommOverlap && sequenceParallel();
    overlap.gradients = overlapGradReduce;
    overlap.gathersThroughGradientBuffer =
        precision == Precision::Fp8Mx && weights.areQuantized && !can().overlapMxfp8Gather;
    overlap.weightGather = overlap.gradients && optimizer.isDistributed && !overlap.gathersThroughGradientBuffer;
    overlap.dispatch = a2aOverlap && architecture().experts > 0;
    overlap.delaysExpertGradients = overlap.dispatch && gradientFusion() && !graphs.areOn();
}

std::string Resolved::tokenizerName() const {
    return data.tokenizer == Data::Tokenizer::OfModel ? architecture().hfId : givenTokenizer.value_or("none");
}

} // namespace meshplan
