#include "model/estimate/stageload.h"

#include "model/layout/schedule.h"

#include <cmath>

namespace meshplan {
namespace {

/// What FP8 or FP4 adds to the 2 bytes of a matrix's weight; less than 0 where it replaces them.
double quantizedExtraBytes(const Shard& shard) {
    const Resolved& plan = shard.plan;
    if (plan.precision == Precision::Bf16)
        return 0;
    // The backward pass needs the weight transposed, which only Blackwell's per-tensor FP8 can do on the fly.
    const bool cachesTranspose = !plan.gpu->isBlackwell() && (!plan.fsdp || plan.fsdpKeepTranspose);
    const double copies = !plan.hasPerTensorScales() || cachesTranspose ? 2 : 1;
    return copies * shard.valueBytes - (plan.weights.areQuantized ? 2 : 0);
}

int recomputedLayers(const Plan& plan, const Chunk& chunk) {
    if (plan.recomputeLayers == 0 || !plan.canRecomputeLayers())
        return 0;
    return std::min(plan.recomputeLayers, chunk.layers);
}

} // namespace

RestingState::RestingState(const BlockCosts& costs, const PerBlock& held) {
    const Resolved& plan = costs.shard.plan;
    const double dense = held.dot(costs.denseParameters);
    const double matrices = held.dot(costs.matrixParameters);
    const double experts = held[Moe] * costs.expertParameters;
    const double trainedDense = held.dot(costs.trainedDenseParameters);
    const double trainedExperts = held[Moe] * costs.trainedExpertParameters;
    const double denseShare = plan.optimizer.isSharded ? plan.tp * plan.pp / double(plan.gpus()) : 1;
    const double expertShare = plan.optimizer.isSharded ? double(plan.expertParallel()) / plan.gpus() : 1;
    parameters = dense + experts;
    ownedExpertParameters = trainedExperts * expertShare;
    ownedParameters = ownedExpertParameters + trainedDense * denseShare;
    optimizerBytes = ownedParameters * (plan.optimizer.masterWeightBytes + plan.optimizer.momentBytes);

    const double extraBytes = quantizedExtraBytes(costs.shard);
    const double adapterBytes = costs.shard.isFrozen ? 2 * trainedDense : 0;
    const double denseBytes = 2 * dense + extraBytes * matrices + adapterBytes;
    const double expertBytes = (2 + extraBytes) * experts;
    if (!plan.fsdp) {
        weightBytes = denseBytes + expertBytes;
        gradientBytes = plan.optimizer.gradientBytes * (trainedDense + trainedExperts);
        return;
    }
    weightBytes = denseBytes * denseShare + expertBytes * expertShare;
    if (plan.fsdpKeepTranspose && plan.isFp8() && !plan.gpu->isBlackwell()) // the transposes are not sharded
        weightBytes += matrices + experts;
    gradientBytes = plan.optimizer.gradientBytes * ownedParameters;
}

PerBlock recomputedBlocks(const Plan& plan, const Chunk& chunk) {
    return plan.model->blocks(chunk.first, recomputedLayers(plan, chunk));
}

void StageLoad::assign(const BlockCosts& costs, const Split& split, int rank) {
    const StageContents& contents = split.stage(rank);
    countState(costs, contents);
    m_forwardSeconds = contents.run.dot(costs.forwardSeconds);
    m_busySeconds = contents.run.dot(costs.totalSeconds);
    const double restoredBytes = countChunks(costs, split, rank);
    if (costs.shard.plan.offloadLayers > 0 && !costs.shard.architecture.hybrid)
        countOffloading(costs, split.chunk(rank, 0));
    countLayerWork(costs, contents, restoredBytes);
    m_outputGradientBytes = 0;
    if (costs.shard.plan.fsdp)
        countGathered(costs, contents);
}

void StageLoad::countState(const BlockCosts& costs, const StageContents& contents) {
    const Resolved& plan = costs.shard.plan;
    m_state = RestingState(costs, contents.held);
    const double ownedDense = m_state.ownedParameters - m_state.ownedExpertParameters;
    // Only in BF16 and under delayed scaling does the precision-aware optimizer take BF16 gradients as they are.
    const bool takesBf16Gradients = plan.optimizer.isPrecisionAware &&
                                    (plan.precision == Precision::Bf16 || plan.precision == Precision::Fp8Delayed);
    const bool copiesGradients = !plan.gradReduceInFp32 && !takesBf16Gradients && !plan.fsdp;
    m_optimizerWorkBytes = copiesGradients ? 4 * m_state.ownedParameters : 0;
    // An older Adam widens BF16 moments to FP32 for its step: the dense ones, then the experts'.
    if (plan.optimizer.hasBf16Moments && !plan.can().updateBf16MomentsInPlace)
        m_optimizerWorkBytes = 8 * std::max(m_state.ownedExpertParameters, ownedDense);
    // Megatron records its graphs of layers before Adam's moments exist, and PyTorch does not count a replay as
    // allocated.
    const bool recordsEarly = plan.graphs.extent == Resolved::Graphs::Extent::Layers &&
                              plan.graphs.impl == GraphImpl::Local && !plan.optimizer.hasBf16Moments;
    m_uncountedBytes = recordsEarly ? 8 * m_state.ownedParameters : 0;
}

double StageLoad::countChunks(const BlockCosts& costs, const Split& split, int rank) {
    const Resolved& plan = costs.shard.plan;
    const bool areAlike = split.stage(rank).uniform && !costs.shard.architecture.hybrid;
    m_chunkBytes.resize(areAlike ? 1 : plan.vp);
    const double chunksPerEntry = areAlike ? plan.vp : 1;
    double restoredBytes = 0;
    for (size_t index = 0; index < m_chunkBytes.size(); ++index) {
        const Chunk& chunk = split.chunk(rank, int(index));
        m_chunkBytes[index] = chunk.run.dot(costs.keptBytes);
        const int layers = recomputedLayers(plan, chunk);
        if (layers == 0)
            continue;
        const PerBlock recomputed = plan.model->blocks(chunk.first, layers);
        const double droppedBytes = recomputed.dot(costs.keptBytes);
        m_chunkBytes[index] += layers * 2 * costs.shard.streamValues - droppedBytes;
        m_busySeconds += chunksPerEntry * recomputed.dot(costs.forwardSeconds);
        if (layers == chunk.layers) // otherwise a later layer has freed as much by then
            restoredBytes = std::max(restoredBytes, droppedBytes / layers);
    }
    return restoredBytes;
}

void StageLoad::countOffloading(const BlockCosts& costs, const Chunk& chunk) {
    const Resolved& plan = costs.shard.plan;
    const int layers = std::min(plan.offloadLayers, chunk.layers);
    const double parkedBytes = plan.model->blocks(chunk.first, layers).dot(costs.keptBytes);
    m_chunkBytes[0] -= parkedBytes * (layers - 1) / std::max(1, layers); // one layer's are always on their way
    const double copySeconds = parkedBytes / costs.shard.hardware.links.hostBytesPerSecond;
    m_busySeconds += std::max(0.0, copySeconds - m_forwardSeconds);
}

void StageLoad::countLayerWork(const BlockCosts& costs, const StageContents& contents, double restoredBytes) {
    const Resolved& plan = costs.shard.plan;
    m_layerWorkBytes = 0;
    m_placeholderBytes = costs.shard.hardware.memory.kernelWorkspaceBytes +
                         (contents.run[Logits] > 0 ? costs.placeholderBytes[Logits] : 0);
    for (const Block block : plan.model->usedBlocks()) {
        if (!isInLayer(block) || contents.run[block] == 0)
            continue;
        m_layerWorkBytes = std::max(m_layerWorkBytes, costs.workBytes[block] + restoredBytes);
        const bool repeatsShapes = block == LocalAttention && contents.run[Attention] > 0;
        if (!repeatsShapes)
            m_placeholderBytes += costs.placeholderBytes[block];
    }
}

/// Megatron-FSDP keeps what lies outside the layers gathered, and of the layers those that it has fetched ahead.
void StageLoad::countGathered(const BlockCosts& costs, const StageContents& contents) {
    const Resolved& plan = costs.shard.plan;
    const double tableParameters = costs.denseParameters[Embedding];
    const double tables = (contents.held[Embedding] + contents.held[OutputMatrix]) * tableParameters;
    const double inLayers = m_state.parameters - tables;
    const double layer = inLayers / (plan.architecture().layers + plan.mtpLayers());
    const double prefetchParameters = costs.shard.hardware.memory.fsdpPrefetchParameters;
    const double inUse = std::min(inLayers, 2 * layer);
    const double prefetched = std::clamp(layer * std::ceil(prefetchParameters / layer), inUse, inLayers);
    const double gathered = plan.fsdpDoubleBuffer ? inUse : prefetched;
    const double weightBytes = plan.weights.areQuantized ? costs.shard.valueBytes : 2;
    const bool hasPeers = plan.gpus() > plan.tp;
    if (hasPeers)
        m_state.weightBytes += 2 * tables + weightBytes * gathered;
    if (costs.shard.isFrozen)
        return;
    // No product adds its gradient to a buffer, so the output layer's exists by itself while the logits still do.
    m_outputGradientBytes = 2 * tableParameters;
    if (!hasPeers)
        return;
    const double gradientBytes = plan.optimizer.gradientBytes;
    const double releasedBytes = weightBytes * (gathered - inUse); // once the backward pass has reached the first layer
    m_optimizerWorkBytes = std::max(m_optimizerWorkBytes, gradientBytes * tables + 2 * tableParameters - releasedBytes);
    m_layerWorkBytes += gradientBytes * tableParameters;
    if (plan.fsdpDoubleBuffer) {
        m_state.gradientBytes += gradientBytes * inUse;
        return;
    }
    // Gradients queue up to be reduced, while the layers that made them free their activations.
    const double queued = std::clamp(2 * prefetchParameters, inUse, inLayers);
    const double activationBytes = m_chunkBytes.front() - contents.run[Logits] * costs.keptBytes[Logits];
    const double freedBytes = activationBytes * (queued - layer) / inLayers + (queued == inLayers ? releasedBytes : 0);
    const double queueBytes = gradientBytes * (queued - layer) + 2 * layer; // the newest is still in BF16
    m_layerWorkBytes += std::max(gradientBytes * layer, queueBytes - freedBytes);
}

void StageLoad::placeAt(const BlockCosts& costs, const Split& split, int rank, StageEstimate& stage) const {
    const Resolved& plan = costs.shard.plan;
    const StageContents& contents = split.stage(rank);
    const int microbatches = plan.microbatches();
    const bool isLast = rank == plan.pp - 1;
    // The one measured run shows that an overlapped dispatch's extra forward pass adds nothing on the last stage.
    const Schedule schedule =
        isLast ? Schedule(plan.pp, plan.vp, microbatches, rank) : Schedule(plan, rank, microbatches);
    const double aliveBytes =
        m_chunkBytes.size() == 1 ? schedule.peakInFlight() * m_chunkBytes[0] : schedule.peak(m_chunkBytes);
    const double logitBytes = contents.run[Logits] * costs.keptBytes[Logits];
    const double lossBytes = contents.run[Logits] > 0 ? logitBytes + costs.workBytes[Logits] : 0;
    const int deferred = isLast ? std::min(plan.deferredOutputGradients(), microbatches - 1) : 0;
    const double deferredBytes = deferred > 0 ? deferred * deferredOutputBytes(costs.shard) : 0;
    double activationBytes = aliveBytes - logitBytes;
    if (plan.pp > 1) { // each chunk in flight also holds the tensor that it received
        const int received = std::min(schedule.peakInFlight(), plan.vp > 1 ? plan.pp : 1);
        activationBytes += received * 2 * costs.shard.streamValues;
    }

    // The peak falls in the loss, in a layer's backward pass once the logits are gone, or at the very end.
    struct Moment {
        double activationBytes = 0;
        double lossBytes = 0;
        double workBytes = 0;

        [[nodiscard]] double bytes() const { return activationBytes + lossBytes + workBytes; }
    };
    const Moment inLoss{
        .activationBytes = activationBytes, .lossBytes = lossBytes + deferredBytes, .workBytes = m_outputGradientBytes};
    const Moment inLayer{.activationBytes = activationBytes, .lossBytes = deferredBytes, .workBytes = m_layerWorkBytes};
    const Moment atEnd{.workBytes =
                           std::max(m_optimizerWorkBytes, contents.held[Embedding] * costs.workBytes[Embedding])};
    const Moment peak = std::ranges::max({inLoss, inLayer, atEnd}, {}, &Moment::bytes);

    stage.parameters = m_state.parameters;
    stage.forwardSeconds = m_forwardSeconds;
    stage.busySeconds = m_busySeconds;
    stage.part(MemoryPart::Weights) = m_state.weightBytes;
    stage.part(MemoryPart::Gradients) = m_state.gradientBytes;
    stage.part(MemoryPart::Optimizer) = m_state.optimizerBytes;
    stage.part(MemoryPart::Activations) = peak.activationBytes;
    stage.part(MemoryPart::Loss) = peak.lossBytes;
    stage.part(MemoryPart::Workspace) = peak.workBytes + m_placeholderBytes;
    stage.staticBytes = m_state.weightBytes + m_state.gradientBytes + m_state.optimizerBytes + m_placeholderBytes;
    stage.allocatedBytes = stage.staticBytes + peak.bytes();
}

} // namespace meshplan
