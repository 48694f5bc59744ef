#include "model/estimate/estimator.h"

#include "model/estimate/steptime.h"

#include <cmath>

namespace meshplan {
namespace {

int countCommunicators(const Plan& plan) {
    const bool hasExperts = plan.architecture().experts > 0;
    const std::array isNeeded{plan.tp > 1,
                              plan.cp > 1,
                              plan.pp > 1,
                              plan.gpus() > plan.tp * plan.pp,
                              hasExperts && plan.ep > 1,
                              hasExperts && plan.etp() > 1,
                              hasExperts && plan.ep > 1 && plan.gpus() > plan.expertParallel()};
    return int(std::ranges::count(isNeeded, true));
}

/// Outside PyTorch's allocator.
double runtimeBytesOf(const Shard& shard) {
    const MemoryAllowances& allowances = shard.hardware.memory;
    double bytes = allowances.contextBytes + countCommunicators(shard.plan) * allowances.communicatorBytes;
    if (shard.plan.overlap.tensor) {
        constexpr double overlapBuffers = 12; // Transformer Engine's userbuffers, each for the whole residual stream
        bytes += overlapBuffers * shard.tokens * shard.hidden * (shard.plan.isFp8() ? 1.5 : 2);
    }
    return bytes;
}

/// Of the time of the passes: waiting for the slowest node, and the allowance for a layout that nobody has measured.
double idleShare(const Shard& shard) {
    const Hardware& hardware = shard.hardware;
    const double allowance = hasUnmeasuredLayout(shard.plan, shard.topology) ? hardware.unmeasuredShare : 0;
    return hardware.host.stragglerShare * std::log2(shard.plan.nodes()) + allowance;
}

Fit fitOf(const StageEstimate& stage, double capacityBytes) {
    if (stage.totalBytes > capacityBytes)
        return Fit::No;
    return stage.highBytes > capacityBytes ? Fit::Tight : Fit::Yes;
}

} // namespace

Estimator::Estimator(const Resolved& plan, const Site& site, const Constants& constants)
    : m_plan(plan), m_site(site), m_hardware(plan, site, constants),
      m_loraTargets(plan.task == Task::Lora ? plan.loraTargets() : Strings()) {
    m_estimate.capacityBytes = m_hardware.capacityBytes;
}

void Estimator::prepare() {
    m_costs.emplace(Shard(m_plan, m_site, m_hardware, m_loraTargets));
    m_costs->idleShare = idleShare(m_costs->shard);
    m_memoryError = hasUnmeasuredMemory(m_plan) ? m_hardware.errors.unmeasuredMemory : m_hardware.errors.memory;
}

void Estimator::addReserves(double runtimeBytes, StageEstimate& stage) const {
    const MemoryAllowances& allowances = m_hardware.memory;
    stage.part(MemoryPart::Slack) = allowances.slackBytes + allowances.slackShare * stage.allocatedBytes;
    stage.part(MemoryPart::Runtime) = runtimeBytes;
    stage.totalBytes = stage.allocatedBytes + stage.part(MemoryPart::Slack) + runtimeBytes;
    // At best the allocator wastes nothing, because it frees its cache before it gives up.
    stage.lowBytes = stage.allocatedBytes * (1 - m_memoryError) + runtimeBytes / 2;
    stage.highBytes = stage.totalBytes + m_memoryError * stage.allocatedBytes;
    // The large temporaries of the older loss kernels, and the pools of pipelined graphs, may find no block to reuse.
    if (m_plan.crossEntropy != CrossEntropy::Te)
        stage.highBytes += stage.part(MemoryPart::Loss);
    if (m_plan.pp > 1)
        stage.highBytes += allowances.graphPoolBytes;
    // What a graph's pool holds is reserved, but not counted as allocated.
    double uncountedBytes = std::min(m_load.uncountedBytes(), stage.allocatedBytes - stage.staticBytes);
    stage.allocatedBytes -= uncountedBytes;
    stage.part(MemoryPart::Slack) += uncountedBytes;
    for (const MemoryPart part : {MemoryPart::Activations, MemoryPart::Loss, MemoryPart::Workspace}) {
        const double pooledBytes = std::min(uncountedBytes, stage.part(part));
        stage.part(part) -= pooledBytes;
        uncountedBytes -= pooledBytes;
    }
}

void Estimator::countMemory(const Split& split, bool untilOverflow) {
    // The stage that decides the verdict is one that overflows, or else the one that may come closest.
    const auto overflows = [&](const StageEstimate& stage) { return stage.totalBytes > m_hardware.capacityBytes; };
    const auto risk = [&](const StageEstimate& stage) { return std::pair(overflows(stage), stage.highBytes); };
    const double runtimeBytes = runtimeBytesOf(m_costs->shard);
    m_estimate.stages.resize(m_plan.pp);
    m_estimate.fullestStage = 0;
    for (int rank = 0; rank < m_plan.pp; ++rank) {
        if (!split.stage(rank).likePrevious)
            m_load.assign(*m_costs, split, rank);
        StageEstimate& stage = m_estimate.stages[rank];
        m_load.placeAt(*m_costs, split, rank, stage);
        addReserves(runtimeBytes, stage);
        if (risk(stage) > risk(m_estimate.fullest()))
            m_estimate.fullestStage = rank;
        if (untilOverflow && overflows(stage))
            break;
    }
    m_estimate.fit = fitOf(m_estimate.fullest(), m_hardware.capacityBytes);
}

const Estimate& Estimator::finish(const Split& split) {
    countMemory(split, false);
    timeStep(*m_costs, split, m_estimate);
    return m_estimate;
}

const Estimate* Estimator::finishIfFitting(const Split& split) {
    countMemory(split, true);
    if (m_estimate.fit == Fit::No)
        return nullptr;
    timeStep(*m_costs, split, m_estimate);
    return &m_estimate;
}

double Estimator::mostTokensPerGpuSecond() const {
    return evenStagesTokensPerGpuSecond(*m_costs);
}

double Estimator::mostTokensPerGpuSecond(const Split& split) {
    m_estimate.stages.resize(m_plan.pp);
    for (int rank = 0; rank < m_plan.pp; ++rank)
        m_estimate.stages[rank].busySeconds = split.stage(rank).run.dot(m_costs->totalSeconds);
    timeStep(*m_costs, split, m_estimate);
    return m_estimate.tokensPerGpuSecond;
}

bool Estimator::overflowsAtRest() const {
    const RestingState state(*m_costs, m_plan.model->decoderBlocks());
    return (state.weightBytes + state.gradientBytes + state.optimizerBytes) / m_plan.pp > m_hardware.capacityBytes;
}

bool Estimator::overflowsWithoutWorkspace() const {
    const StageEstimate& stage = m_estimate.fullest();
    return stage.totalBytes - stage.part(MemoryPart::Slack) - stage.part(MemoryPart::Workspace) >
           m_hardware.capacityBytes;
}

ChunkSeconds Estimator::chunkSeconds(const Chunk& chunk) const {
    const double forward = chunk.run.dot(m_costs->forwardSeconds);
    const double recompute = recomputedBlocks(m_plan, chunk).dot(m_costs->forwardSeconds);
    const double backward = chunk.run.dot(m_costs->totalSeconds) - forward + recompute;
    return {forward * m_hardware.calibration, backward * m_hardware.calibration};
}

} // namespace meshplan
