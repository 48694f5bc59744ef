#include "model/estimate/steptime.h"

#include "model/layout/schedule.h"

#include <cmath>
#include <numeric>

namespace meshplan {
namespace {

void timeBlocks(const BlockCosts& costs, const PerBlock& run, double busySeconds, Estimate& estimate) {
    const double microbatches = costs.shard.plan.microbatches();
    for (size_t part = 0; part < blockTimeParts; ++part)
        estimate.seconds[part] = microbatches * run.dot(costs.partSeconds[part]);
    estimate.secondsIn(TimePart::Recompute) += microbatches * (busySeconds - run.dot(costs.totalSeconds));
    for (const Group group : {Group::Tp, Group::Cp, Group::Ep, Group::Etp})
        estimate.sentIn(group) = microbatches * run.dot(costs.sentBytes[size_t(group)]);
}

/// The slowest stage sets the pace. Before its first pass and after its last, one chunk's worth of every other stage
/// runs without it.
void timePipeline(const Shard& shard, double otherStagesSeconds, Estimate& estimate) {
    const Resolved& plan = shard.plan;
    if (plan.pp == 1) {
        estimate.secondsIn(TimePart::Pp) = estimate.secondsIn(TimePart::Bubble) = estimate.sentIn(Group::Pp) = 0;
        return;
    }
    const double handOvers = 1.0 * plan.microbatches() * plan.vp;
    const double bytes = 2 * shard.tokens * shard.hidden / shard.tp;
    const double bothWaysSeconds = 2 * shard.linkOf(Group::Pp).sendSeconds(bytes);
    const double exposedShare = plan.vp > 1 ? shard.hardware.exposed.interleavedSend : shard.hardware.exposed.send;
    estimate.secondsIn(TimePart::Pp) = handOvers * bothWaysSeconds * exposedShare;
    estimate.secondsIn(TimePart::Bubble) = otherStagesSeconds / plan.vp + (plan.pp - 1) * bothWaysSeconds;
    estimate.sentIn(Group::Pp) = 2 * handOvers * bytes;
}

/// To reduce one gradient, and to gather its weight, or that gradient again.
double exchangedBytesPerParameter(const Shard& shard) {
    const Resolved& plan = shard.plan;
    const double gradientBytes = plan.optimizer.gradientBytes;
    const double weightBytes = plan.weights.areQuantized && plan.precision != Precision::Fp8Mx ? shard.valueBytes : 2;
    if (plan.fsdp) // it gathers for each of the two passes
        return gradientBytes + 2 * weightBytes;
    return gradientBytes + (plan.optimizer.isSharded ? weightBytes : gradientBytes);
}

/// Gradients are final only in the last microbatches, so only those can hide them: one, or a group of pp.
double coveringSeconds(const Resolved& plan, double busySeconds) {
    if (!plan.overlap.gradients && !plan.fsdp)
        return 0;
    return plan.vp > 1 ? busySeconds * plan.pp * (1 - 1.0 / plan.vp) : busySeconds;
}

void timeReplicas(const BlockCosts& costs, const PerBlock& held, double busySeconds, Estimate& estimate) {
    const Shard& shard = costs.shard;
    const Resolved& plan = shard.plan;
    const double bytesPerParameter = exchangedBytesPerParameter(shard);
    const double rounds = plan.fsdp ? plan.microbatches() : 1;

    const Axis dp = axisOf(plan, Group::Dp);
    const Axis withContext{dp.size * plan.cp, plan.tpPpDpMapping && plan.pp > 1 ? dp.stride : plan.tp};
    const Link denseLink = shard.linkOf(withContext);
    const double denseBytes =
        bytesPerParameter * held.dot(plan.fsdp ? costs.denseParameters : costs.trainedDenseParameters);
    double seconds = denseLink.gatherSeconds(denseBytes);
    estimate.sentIn(Group::Dp) = rounds * denseLink.gatherBytes(denseBytes);
    estimate.sentIn(Group::ExpertDp) = 0;
    if (const double expertBytes = bytesPerParameter * held[Moe] * costs.trainedExpertParameters; expertBytes > 0) {
        const Link expertLink = shard.linkOf(Group::ExpertDp);
        seconds += expertLink.gatherSeconds(expertBytes);
        estimate.sentIn(Group::ExpertDp) = rounds * expertLink.gatherBytes(expertBytes);
    }

    const double exposedShare = plan.fsdp ? shard.hardware.exposed.fsdp : shard.hardware.exposed.replicas;
    const double hiddenSeconds =
        std::min(shard.hardware.exposed.replicaCover * coveringSeconds(plan, busySeconds), seconds) *
        (1 - exposedShare);
    estimate.secondsIn(TimePart::Dp) = rounds * (seconds - hiddenSeconds);
}

/// The state and the gradients are read and written once.
double optimizerSeconds(const BlockCosts& costs, const PerBlock& held) {
    const RestingState state(costs, held);
    const double bytes = 2 * (state.optimizerBytes + state.gradientBytes) +
                         costs.shard.hardware.overheads.updateBytesPerParameter * state.ownedParameters;
    return bytes / costs.shard.hardware.rates.elementwiseBytesPerSecond;
}

} // namespace

void timeStep(const BlockCosts& costs, const Split& split, Estimate& estimate) {
    const Resolved& plan = costs.shard.plan;
    const Hardware& hardware = costs.shard.hardware;
    int slowest = 0;
    double allStagesSeconds = 0;
    for (int rank = 0; rank < plan.pp; ++rank) {
        allStagesSeconds += estimate.stages[rank].busySeconds;
        if (estimate.stages[rank].busySeconds > estimate.stages[slowest].busySeconds)
            slowest = rank;
    }
    const double busySeconds = estimate.stages[slowest].busySeconds;
    timeBlocks(costs, split.stage(slowest).run, busySeconds, estimate);
    timePipeline(costs.shard, allStagesSeconds - busySeconds, estimate);
    // The first stage is the last to finish its backward passes.
    timeReplicas(costs, split.stage(0).held, busySeconds, estimate);
    estimate.secondsIn(TimePart::Optimizer) = optimizerSeconds(costs, split.stage(0).held);
    estimate.secondsIn(TimePart::Other) = hardware.host.stepSeconds +
                                          hardware.host.layerStepSeconds * plan.architecture().layers / plan.pp +
                                          plan.microbatches() * busySeconds * costs.idleShare;

    for (double& part : estimate.seconds)
        part *= hardware.calibration;
    estimate.stepSeconds = std::accumulate(estimate.seconds.begin(), estimate.seconds.end(), 0.0);
    estimate.tokensPerGpuSecond = double(plan.globalBatch()) * plan.seqLen() / plan.gpus() / estimate.stepSeconds;
}

double evenStagesTokensPerGpuSecond(const BlockCosts& costs) {
    const Shard& shard = costs.shard;
    const Resolved& plan = shard.plan;
    const int mtp = plan.mtpLayers();
    const double modelSeconds = plan.model->decoderBlocks().dot(costs.totalSeconds) +
                                mtp * plan.model->mtpBlocks().dot(costs.totalSeconds) +
                                (1 + mtp) * costs.totalSeconds[Logits];
    const double slowdown = (1 + bubbleOverWork(plan) + costs.idleShare) * shard.hardware.calibration;
    return shard.tokens / shard.tp / (modelSeconds * slowdown);
}

} // namespace meshplan
