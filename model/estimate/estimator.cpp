#include "model/estimate/estimator.h"

#include "model/layout/schedule.h"

namespace meshplan {
namespace {

/// Bytes for each quantized weight. The backward pass needs it transposed, which only Blackwell's per-tensor FP8 can
/// do on the fly.
double quantizedWeightBytes(const Resolved& plan, const Shard& shard) {
    const bool perTensor = plan.precision == Precision::Fp8Delayed || plan.precision == Precision::Fp8Current;
    const bool transposed =
        !perTensor || (plan.gpu->capability < 10 && !shard.frozen && (!plan.fsdp || plan.fsdpKeepTranspose));
    return shard.valueBytes * (transposed ? 2 : 1);
}

} // namespace

Estimator::Estimator(const Resolved& plan, const Site& site, const Constants& constants)
    : m_site(site), m_hardware(plan, site, constants),
      m_loraTargets(plan.task == Task::Lora ? plan.loraTargets() : Strings()) {}

void Estimator::prepare(const Resolved& plan) {
    const Shard& shard = m_shard.emplace(plan, m_site, m_loraTargets);
    m_memory = blockMemory(plan, shard, m_hardware);
    m_time = blockTime(plan, shard, m_hardware);
    m_memoryError = hasUnmeasuredMemory(plan) ? m_hardware.unmeasuredMemoryError : m_hardware.memoryError;
}

PerBlock Estimator::recomputed(const Resolved& plan, const Chunk& chunk) {
    return plan.model->blocks(chunk.first,
                              plan.canRecomputeLayers() ? std::min(plan.recomputeLayers, chunk.layers) : 0);
}

Estimator::State Estimator::stateOf(const Resolved& plan, const PerBlock& held) const {
    const Shard& shard = *m_shard;
    const double dense = held.dot(shard.parameters.dense);
    const double expert = held[Moe] * shard.parameters.expert[Moe];
    const double matrices = held.dot(shard.parameters.matrices);
    const double trainedDense = held.dot(shard.trainedDense);
    const double trainedExpert = held[Moe] * shard.trainedExpert[Moe];
    const double denseShare = plan.tp * plan.pp / double(plan.gpus());
    const double expertShare = double(plan.expertParallel()) / plan.gpus();
    const bool sharded = plan.optimizer.isSharded;

    State state;
    state.parameters = dense + expert;
    state.ownedExperts = trainedExpert * (sharded ? expertShare : 1);
    state.ownedParameters = state.ownedExperts + trainedDense * (sharded ? denseShare : 1);
    const double copies = plan.precision == Precision::Bf16 ? 0 : quantizedWeightBytes(plan, shard);
    const double extra = copies - (plan.weights.areQuantized ? 2 : 0);
    const double denseWeights = 2 * dense + extra * matrices + (shard.frozen ? 2 * trainedDense : 0);
    const double expertWeights = (2 + extra) * expert;
    const double gradientBytes = plan.optimizer.gradientBytes;
    state.weights = plan.fsdp ? denseWeights * denseShare + expertWeights * expertShare : denseWeights + expertWeights;
    if (plan.fsdp && plan.fsdpKeepTranspose && plan.isFp8() && plan.gpu->capability < 10)
        state.weights += matrices + expert;
    state.gradients = gradientBytes * (plan.fsdp ? state.ownedParameters : trainedDense + trainedExpert);
    state.optimizer = state.ownedParameters * (plan.optimizer.masterWeightBytes + plan.optimizer.momentBytes);
    return state;
}

/// Everything about a stage that does not depend on its place in the schedule.
void Estimator::countStage(const Resolved& plan, const Split& split, int rank, StageEstimate& stage) {
    using enum MemoryPart;
    const StageContents& contents = split.stage(rank);
    const Shard& shard = *m_shard;
    const State state = stateOf(plan, contents.held);
    stage.parameters = state.parameters;
    stage.bytes[size_t(Weights)] = state.weights;
    stage.bytes[size_t(Gradients)] = state.gradients;
    stage.bytes[size_t(Optimizer)] = state.optimizer;
    const bool copiesGradients = !plan.gradReduceInFp32 && !plan.optimizer.isPrecisionAware && !plan.fsdp;
    m_optimizerWorkBytes = copiesGradients ? 4 * state.ownedParameters : 0;
    if (plan.optimizer.hasBf16Moments) // Adam widens them to FP32 for its step: the dense ones, then the experts'
        m_optimizerWorkBytes = 8 * std::max(state.ownedExperts, state.ownedParameters - state.ownedExperts);
    // Megatron records its graphs before Adam's moments exist, and PyTorch does not count a replay as allocated.
    const bool recordsEarly =
        plan.graphs.areOn() && plan.graphs.impl == GraphImpl::Local && !plan.optimizer.hasBf16Moments;
    m_uncountedBytes = recordsEarly ? 8 * state.ownedParameters : 0;

    stage.forwardSeconds = contents.run.dot(m_time.forward);
    stage.busySeconds = contents.run.dot(m_time.total);
    double restored = 0; // a recomputed layer's activations exist again during its backward pass
    m_chunkBytes.resize(contents.uniform && !plan.architecture().hybrid ? 1 : plan.vp);
    for (size_t index = 0; index < m_chunkBytes.size(); ++index) {
        const Chunk& chunk = split.chunk(rank, int(index));
        m_chunkBytes[index] = chunk.run.dot(m_memory.kept);
        if (plan.recomputeLayers == 0 || chunk.layers == 0 || !plan.canRecomputeLayers())
            continue;
        const PerBlock redone = recomputed(plan, chunk);
        const int layers = std::min(plan.recomputeLayers, chunk.layers);
        const double dropped = redone.dot(m_memory.kept);
        m_chunkBytes[index] += layers * m_memory.layerInput - dropped;
        restored = layers == chunk.layers ? std::max(restored, dropped / layers) : restored;
        stage.busySeconds += redone.dot(m_time.forward) * (m_chunkBytes.size() == 1 ? plan.vp : 1);
    }
    if (plan.offloadLayers > 0 && !plan.architecture().hybrid) {
        const int layers = std::min(plan.offloadLayers, split.chunk(rank, 0).layers);
        const double parked = plan.model->blocks(split.chunk(rank, 0).first, layers).dot(m_memory.kept);
        m_chunkBytes[0] -= parked * (layers - 1) / std::max(1, layers);
        stage.busySeconds += std::max(0.0, parked / m_hardware.hostBytes - stage.forwardSeconds);
    }

    m_workBytes = 0;
    m_dummyBytes = 0;
    double largestUnit = 0;
    for (const Block block : {Attention, LocalAttention, Mamba, Mlp, Moe, MtpJoin}) {
        if (contents.run[block] == 0)
            continue;
        m_workBytes = std::max(m_workBytes, m_memory.work[block] + restored);
        m_dummyBytes += block == LocalAttention && contents.run[Attention] > 0 ? 0 : m_memory.dummies[block];
        largestUnit = std::max(largestUnit, shard.parameters.dense[block] + shard.parameters.expert[block]);
    }
    m_lossWorkBytes = contents.run[Logits] > 0 ? m_memory.work[Logits] : 0;
    m_dummyBytes += contents.run[Logits] > 0 ? m_memory.dummies[Logits] : 0;
    if (plan.fsdp) {
        // Two layers are gathered at a time, with their gradients; what lies outside the layers stays gathered.
        const double gathered =
            2 * (largestUnit + shard.parameters.dense[Attention]) +
            (contents.held[Embedding] + contents.held[OutputMatrix]) * shard.parameters.dense[Embedding];
        stage.bytes[size_t(Weights)] += 2 * gathered;
        stage.bytes[size_t(Gradients)] += shard.frozen ? 0 : plan.optimizer.gradientBytes * gathered;
    }
}

void Estimator::addActivations(const Resolved& plan, const Split& split, int rank, StageEstimate& stage) const {
    using enum MemoryPart;
    const int microbatches = plan.microbatches();
    const bool last = rank == plan.pp - 1;
    // The one measured run shows that an overlapped dispatch's extra forward pass adds nothing on the last stage.
    const Schedule schedule =
        last ? Schedule(plan.pp, plan.vp, microbatches, rank) : Schedule(plan, rank, microbatches);
    const double alive =
        m_chunkBytes.size() == 1 ? schedule.peakInFlight() * m_chunkBytes[0] : schedule.peak(m_chunkBytes);
    const double logits = split.stage(rank).run[Logits] * m_memory.kept[Logits];
    const double deferred =
        last ? std::min(plan.deferredOutputGradients(), microbatches - 1) * m_memory.deferredOutput : 0;
    // Each chunk in flight also holds the tensor that it received.
    const double received =
        plan.pp > 1 ? std::min(schedule.peakInFlight(), plan.vp > 1 ? plan.pp : 1) * m_memory.layerInput : 0;

    // The peak falls in the loss, in a layer's backward pass once the logits are gone, or at the very end.
    double activations = alive - logits + received;
    double loss = logits + m_lossWorkBytes + deferred;
    double work = 0;
    if (m_workBytes > logits + m_lossWorkBytes) {
        loss = deferred;
        work = m_workBytes;
    }
    const double ending = std::max(m_optimizerWorkBytes, split.stage(rank).held[Embedding] * m_memory.work[Embedding]);
    if (ending > activations + loss + work) {
        activations = loss = 0;
        work = ending;
    }
    stage.bytes[size_t(Activations)] = activations;
    stage.bytes[size_t(Loss)] = loss;
    stage.bytes[size_t(Workspace)] = work + m_dummyBytes;
    stage.staticBytes = stage.part(Weights) + stage.part(Gradients) + stage.part(Optimizer) + m_dummyBytes;
    stage.allocatedBytes = stage.staticBytes + activations + loss + work;
}

double Estimator::runtimeBytes(const Resolved& plan) const {
    const bool routed = plan.architecture().experts > 0;
    const int communicators =
        int(plan.tp > 1) + int(plan.cp > 1) + int(plan.pp > 1) + int(plan.gpus() > plan.tp * plan.pp) +
        (routed ? int(plan.ep > 1) + int(plan.etp() > 1) + int(plan.ep > 1 && plan.gpus() > plan.expertParallel()) : 0);
    constexpr double overlapBuffers = 12; // Transformer Engine's userbuffers, each for the whole residual stream
    return m_hardware.contextBytes + communicators * m_hardware.communicatorBytes +
           (plan.overlap.tensor ? overlapBuffers * m_shard->tokens * m_shard->hidden * (plan.isFp8() ? 1.5 : 2) : 0);
}

void Estimator::countMemory(const Resolved& plan, const Split& split, bool untilOverflow) {
    using enum MemoryPart;
    Estimate& result = m_estimate;
    result.stages.resize(plan.pp);
    result.fullestStage = 0;
    const double runtime = runtimeBytes(plan);
    for (int rank = 0; rank < plan.pp; ++rank) {
        StageEstimate& stage = result.stages[rank];
        if (split.stage(rank).likePrevious)
            stage = result.stages[rank - 1];
        else
            countStage(plan, split, rank, stage);
        addActivations(plan, split, rank, stage);
        stage.bytes[size_t(Slack)] = m_hardware.slackBytes + m_hardware.slack * stage.allocatedBytes;
        stage.bytes[size_t(Runtime)] = runtime;
        stage.totalBytes = stage.allocatedBytes + stage.part(Slack) + runtime;
        // At best the allocator wastes nothing, because it frees its cache before it gives up.
        stage.lowBytes = stage.allocatedBytes * (1 - m_memoryError) + runtime / 2;
        // The large temporaries of the older loss kernels, and the pools of pipelined graphs, may find no block to
        // reuse.
        const double unreusable = (plan.crossEntropy == CrossEntropy::Te ? 0 : stage.part(Loss)) +
                                  (plan.pp > 1 ? m_hardware.graphPoolBytes : 0);
        stage.highBytes = stage.totalBytes + m_memoryError * stage.allocatedBytes + unreusable;
        stage.allocatedBytes = std::max(stage.staticBytes, stage.allocatedBytes - m_uncountedBytes);
        // The stage that decides the verdict: one that overflows, or else the one that may come closest.
        const auto risk = [&](const StageEstimate& each) {
            return std::pair(each.totalBytes > m_hardware.capacityBytes, each.highBytes);
        };
        if (risk(stage) > risk(result.fullest()))
            result.fullestStage = rank;
        if (untilOverflow && risk(stage).first)
            break;
    }
    result.capacityBytes = m_hardware.capacityBytes;
    const StageEstimate& fullest = result.fullest();
    if (fullest.totalBytes > result.capacityBytes)
        result.fit = Fit::No;
    else
        result.fit = fullest.highBytes > result.capacityBytes ? Fit::Tight : Fit::Yes;
}

const Estimate& Estimator::finish(const Resolved& plan, const Split& split) {
    countMemory(plan, split, false);
    timeStep(plan, split);
    return m_estimate;
}

const Estimate* Estimator::finishIfFitting(const Resolved& plan, const Split& split) {
    countMemory(plan, split, true);
    if (m_estimate.fit == Fit::No)
        return nullptr;
    timeStep(plan, split);
    return &m_estimate;
}

bool Estimator::overflowsAtRest(const Resolved& plan) const {
    const State state = stateOf(plan, plan.model->decoderBlocks());
    return (state.weights + state.gradients + state.optimizer) / plan.pp > m_hardware.capacityBytes;
}

bool Estimator::overflowsWithoutWorkspace() const {
    const StageEstimate& stage = m_estimate.fullest();
    return stage.totalBytes - stage.part(MemoryPart::Slack) - stage.part(MemoryPart::Workspace) >
           m_hardware.capacityBytes;
}

} // namespace meshplan
