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
        weights.source = initialCheckpoint.starts_with(hubScheme) ? Import : Checkpoint;
    else if (task != Task::Pretrain && canImport && !isMockBenchmark)
        weights.source = Import;
    else
        weights.source = Random;
    weights.takesTrainingState = weights.source == Checkpoint && task == Task::Pretrain && !initialWeightsOnly;
    weights.exportedAs = Export::None;
    if (data.kind == DataKind::Own)
        weights.exportedAs = givenExport.value_or(exportObstacle().empty() ? Export::HuggingFace : Export::None);

    // Transformer Engine reads the delayed scales of FP8 experts before Megatron has joined each expert's part.
    const bool savesExperts = model->has(Block::Moe) && task != Task::Lora && data.kind == DataKind::Own;
    weights.canResumeQuantized = precision != Precision::Fp8Delayed || !savesExperts;
    const bool byDefault = isFp8() && precision != Precision::Fp8Block && weights.canResumeQuantized;
    weights.areQuantized = precision != Precision::Bf16 && givenQuantizedWeights.value_or(byDefault);
}

void Resolved::settleOptimizer() {
    // Muon shards its state in its own way, and takes none of Adam's settings for memory.
    optimizer.algorithm = givenOptimizer.value_or(recipe().muon ? Algorithm::Muon : Algorithm::Adam);
    const bool isAdam = optimizer.algorithm == Algorithm::Adam;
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

std::string_view Resolved::exportObstacle() const {
    if (!can().exportWeights)
        return "meshplan exports no checkpoints of this target";
    if (fsdp)
        return "FSDP saves in a format that the converter does not read";
    if (!support().importLimit.empty())
        return "the converter does not know this kind of model";
    if (!initialCheckpoint.empty()) // which may bring its own config
        return "";
    if (architecture().hfId.empty() || architecture().hfTokenizerOnly)
        return "the model has no hf_id of its own, whose config the export would start from";
    // The converter has a name in the config for each size of a plain transformer.
    if (!model->reshaped().empty() && (architecture().experts > 0 || architecture().hybrid || architecture().mla))
        return "the config of its hf_id describes another shape";
    return "";
}

std::string Resolved::tokenizerName() const {
    return data.tokenizer == Data::Tokenizer::OfModel ? hubName() : givenTokenizer.value_or("none");
}

} // namespace meshplan
