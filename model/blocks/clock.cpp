#include "model/blocks/clock.h"

#include <cmath>

namespace meshplan {

void BlockClock::elementwise(double bytes) {
    const double seconds = bytes / m_hardware.rates.elementwiseBytesPerSecond;
    const KernelOverheads& overheads = m_hardware.overheads;
    add(TimePart::Elementwise, overheads.startSeconds + seconds,
        overheads.startSeconds + overheads.elementwiseBackwardRatio * seconds);
}

void BlockClock::linear(const Product& product, double flopsPerSecond) {
    const KernelRates& rates = m_hardware.rates;
    const double weights = product.count * product.inputs * product.outputs;
    const double inputValues = product.rows * product.inputs;
    const double outputValues = product.rows * product.outputs;
    const double operandBytes = m_shard.valueBytes * (inputValues + weights) + 2 * outputValues;
    const double seconds = 2 * inputValues * product.outputs / flopsPerSecond +
                           operandBytes / rates.operandBytesPerSecond + m_hardware.overheads.startSeconds;
    if (m_shard.isFrozen) {
        add(TimePart::Matrices, seconds, seconds);
    } else {
        const double passes = m_shard.plan.gradientFusion() ? 2 : 3;
        const double accumulatedBytes = weights * m_shard.plan.optimizer.gradientBytes * passes;
        add(TimePart::Matrices, seconds, 2 * seconds + accumulatedBytes / rates.gradientBytesPerSecond);
        m_hostSeconds += product.count * m_hardware.host.weightHookSeconds;
    }
    if (const bool isQuantized = flopsPerSecond != rates.bf16FlopsPerSecond; isQuantized) {
        const double castSeconds =
            product.castShare * m_hardware.overheads.castBytesPerValue / rates.elementwiseBytesPerSecond;
        const double startSeconds = m_hardware.overheads.startSeconds;
        add(TimePart::Elementwise, startSeconds + castSeconds * inputValues, startSeconds + castSeconds * outputValues);
    }
    if (m_shard.isFrozen && m_shard.learns(product.name))
        elementwise(m_hardware.overheads.adapterPasses * 2 * (inputValues + outputValues));
}

void BlockClock::normAndResidual() {
    const double streamBytes = 2 * m_shard.streamValues;
    const double start = mark();
    elementwise(m_hardware.overheads.normPasses * streamBytes);
    if (m_shard.recomputes(Module::Norm))
        recomputeSince(start);
    elementwise((m_shard.architecture.hiddenDropout > 0 ? 4 : 3) * streamBytes);
}

double BlockClock::streamGatherSeconds() const {
    return m_shard.linkOf(Group::Tp).gatherSeconds(2 * m_shard.tokens * m_shard.hidden);
}

void BlockClock::addTensorTraffic(double forwardSeconds, double backwardSeconds) {
    add(TimePart::Tp, forwardSeconds, backwardSeconds);
    // Sequence parallelism gathers the input once more for the backward pass. Without it, each pass has one all-reduce.
    const bool isSequenceParallel = m_shard.plan.sequenceParallel();
    const double bytes = m_shard.linkOf(Group::Tp).gatherBytes(2 * m_shard.tokens * m_shard.hidden);
    countSent(Group::Tp, (isSequenceParallel ? 5 : 4) * bytes);
    m_hostSeconds += (isSequenceParallel ? 5 : 2) * m_hardware.host.collectiveSeconds;
}

void BlockClock::tensorTraffic(double share) {
    if (m_shard.plan.tp == 1)
        return;
    const double gatherSeconds = share * streamGatherSeconds();
    const double blockingGathers = m_shard.plan.sequenceParallel() ? 1 : 0;
    addTensorTraffic(2 * gatherSeconds, (blockingGathers + 2 * m_hardware.exposed.tensorBackward) * gatherSeconds);
}

void BlockClock::overlappableTensorTraffic() {
    if (!m_shard.plan.overlap.tensor)
        return tensorTraffic();
    const double passSeconds = 2 * streamGatherSeconds();
    const double coveredSeconds = std::min(passSeconds, m_time.parts[size_t(TimePart::Matrices)] / 2);
    const double seconds = passSeconds - coveredSeconds * (1 - m_hardware.exposed.tensor);
    addTensorTraffic(seconds, seconds);
}

double BlockClock::exposedDispatchShare(double seconds) const {
    const ExposedShares& exposed = m_hardware.exposed;
    const double coverSeconds = exposed.dispatchCover * (m_attentionSeconds + m_time.kernelSeconds());
    return coverSeconds >= seconds ? exposed.dispatch : 1 - coverSeconds / seconds * (1 - exposed.dispatch);
}

double BlockClock::launchShare(Module part) const {
    const Resolved::Graphs& graphs = m_shard.plan.graphs;
    if (graphs.holdsEveryKernel)
        return 0;
    return graphs.hold(part) ? m_hardware.host.graphedShare : 1;
}

// The CPU queues kernels while the GPU runs, so the slower of the two sets the pace. They drift in and out of step,
// which the 8-norm of the two times stands for.
void BlockClock::waitForLaunches(double launchSeconds, double launchedShare) {
    const HostCosts& host = m_hardware.host;
    const double cpuSeconds =
        launchedShare * (launchSeconds + m_hostSeconds + (m_shard.plan.fsdp ? host.fsdpSeconds : 0));
    const double gpuSeconds = m_time.totalSeconds;
    const double squared = cpuSeconds * cpuSeconds / (gpuSeconds * gpuSeconds);
    const double eighthPower = squared * squared * squared * squared;
    const double waitingSeconds = gpuSeconds * (std::sqrt(std::sqrt(std::sqrt(1 + eighthPower))) - 1);
    add(TimePart::Launch, host.forwardShare * waitingSeconds, (1 - host.forwardShare) * waitingSeconds);
}

} // namespace meshplan
