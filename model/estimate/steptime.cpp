// The Estimator's second half: from the stages' times to the time of a step.
#include "model/estimate/estimator.h"
#include "model/estimate/links.h"
#include "model/layout/schedule.h"

#include <cmath>
#include <numeric>

namespace meshplan {
namespace {

struct Traffic {
    double seconds = 0;
    double denseBytes = 0;
    double expertBytes = 0;
};

/// One exchange of `bytes` for each parameter that a stage trains.
Traffic replicaTraffic(const Resolved& plan, const Shard& shard, const Hardware& hardware, const PerBlock& held,
                       double bytes) {
    const Axis dp = axisOf(plan, Group::Dp);
    const Axis withContext{dp.size * plan.cp, plan.tpPpDpMapping && plan.pp > 1 ? dp.stride : plan.tp};
    const Link dense(withContext, shard.domainRanks, hardware);
    const double denseBytes = bytes * held.dot(plan.fsdp ? shard.parameters.dense : shard.trainedDense);
    Traffic traffic{dense.gatherSeconds(denseBytes), dense.gatherBytes(denseBytes)};
    if (const double expertBytes = bytes * held[Moe] * shard.trainedExpert[Moe]; expertBytes > 0) {
        const Link expert(axisOf(plan, Group::ExpertDp), shard.domainRanks, hardware);
        traffic.seconds += expert.gatherSeconds(expertBytes);
        traffic.expertBytes = expert.gatherBytes(expertBytes);
    }
    return traffic;
}

double stragglers(const Resolved& plan, const Hardware& hardware) {
    return hardware.stragglerShare * std::max(0.0, std::log2(plan.gpus() / 8.0));
}

} // namespace

void Estimator::timeStep(const Resolved& plan, const Split& split) {
    using enum TimePart;
    const Hardware& hw = m_hardware;
    const Shard& shard = *m_shard;
    Estimate& result = m_estimate;
    const auto seconds = [&](TimePart part) -> double& { return result.seconds[size_t(part)]; };
    const auto sent = [&](Group group) -> double& { return result.sentBytes[size_t(group)]; };

    int slowest = 0;
    double allStages = 0;
    for (int rank = 0; rank < plan.pp; ++rank) {
        allStages += result.stages[rank].busySeconds;
        slowest = result.stages[rank].busySeconds > result.stages[slowest].busySeconds ? rank : slowest;
    }
    const StageContents& contents = split.stage(slowest);
    const double microbatches = plan.microbatches();
    const double busy = result.stages[slowest].busySeconds;
    for (size_t part = 0; part < blockTimeParts; ++part)
        result.seconds[part] = microbatches * contents.run.dot(m_time.parts[part]);
    seconds(Recompute) += microbatches * (busy - contents.run.dot(m_time.total));
    sent(Group::Tp) = microbatches * contents.run.dot(m_time.tpBytes);
    sent(Group::Cp) = microbatches * contents.run.dot(m_time.cpBytes);
    sent(Group::Ep) = microbatches * contents.run[Moe] * m_time.epBytes[Moe];
    sent(Group::Etp) = microbatches * contents.run[Moe] * m_time.etpBytes[Moe];

    // The slowest stage sets the pace. Before its first pass and after its last, one chunk's worth of every other
    // stage runs without it.
    const double handOver = 2 * shard.tokens * shard.hidden / shard.tp;
    const double send =
        plan.pp > 1 ? 2 * Link(axisOf(plan, Group::Pp), shard.domainRanks, hw).sendSeconds(handOver) : 0;
    seconds(Pp) = microbatches * plan.vp * send * (plan.vp > 1 ? hw.interleavedSendExposed : hw.sendExposed);
    seconds(Bubble) = (allStages - busy) / plan.vp + (plan.pp - 1) * send;
    sent(Group::Pp) = plan.pp > 1 ? 2 * microbatches * plan.vp * handOver : 0;

    const double gradientBytes = plan.optimizer.gradientBytes;
    const double weightBytes = plan.weights.areQuantized && plan.precision != Precision::Fp8Mx ? shard.valueBytes : 2;
    const bool sharded = plan.optimizer.isSharded;
    const double gatheredBytes = sharded ? weightBytes : gradientBytes;
    const double bytes = gradientBytes + (plan.fsdp ? 2 * weightBytes : gatheredBytes);
    const Traffic traffic = replicaTraffic(plan, shard, hw, split.stage(0).held, bytes);
    const double rounds = plan.fsdp ? microbatches : 1; // FSDP gathers and reduces for every microbatch
    // Gradients are final only in the last microbatches, so only those can hide them: one, or a group of pp.
    const double cover =
        plan.overlap.gradients || plan.fsdp ? busy * (plan.vp > 1 ? plan.pp * (1 - 1.0 / plan.vp) : 1) : 0;
    const double hidden = std::min(cover, traffic.seconds) * (1 - (plan.fsdp ? hw.fsdpExposed : hw.dpExposed));
    seconds(Dp) = rounds * (traffic.seconds - hidden);
    sent(Group::Dp) = rounds * traffic.denseBytes;
    sent(Group::ExpertDp) = rounds * traffic.expertBytes;

    const State state = stateOf(plan, split.stage(0).held);
    seconds(Optimizer) = (2 * state.optimizer + 16 * state.ownedParameters + 2 * state.gradients) / hw.elementwiseBytes;
    seconds(Other) = hw.stepSeconds + microbatches * busy * stragglers(plan, hw);

    for (double& part : result.seconds)
        part *= hw.timeFactor;
    result.stepSeconds = std::accumulate(result.seconds.begin(), result.seconds.end(), 0.0);
    result.tokensPerGpuSecond = double(plan.globalBatch()) * plan.seqLen() / plan.gpus() / result.stepSeconds;
    result.timeError = hw.timeError;
}

double Estimator::mostTokensPerGpuSecond(const Resolved& plan) const {
    const int mtp = plan.mtpLayers();
    const double wholeModel = plan.model->decoderBlocks().dot(m_time.total) +
                              mtp * plan.model->mtpBlocks().dot(m_time.total) + (1 + mtp) * m_time.total[Logits];
    const double bubble = bubbleOverWork(plan);
    return m_shard->tokens / m_shard->tp /
           (wholeModel * (1 + bubble + stragglers(plan, m_hardware)) * m_hardware.timeFactor);
}

double Estimator::mostTokensPerGpuSecond(const Resolved& plan, const Split& split) {
    m_estimate.stages.resize(plan.pp);
    for (int rank = 0; rank < plan.pp; ++rank)
        m_estimate.stages[rank].busySeconds = split.stage(rank).run.dot(m_time.total);
    timeStep(plan, split);
    return m_estimate.tokensPerGpuSecond;
}

ChunkSeconds Estimator::chunkSeconds(const Resolved& plan, const Chunk& chunk) const {
    const double forward = chunk.run.dot(m_time.forward);
    const double backward = chunk.run.dot(m_time.total) - forward + recomputed(plan, chunk).dot(m_time.forward);
    return {forward * m_hardware.timeFactor, backward * m_hardware.timeFactor};
}

} // namespace meshplan
