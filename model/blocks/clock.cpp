#include "model/blocks/clock.h"

#include <cmath>

namespace meshplan {

void BlockClock::elementwise(double bytes) {
    constexpr double backwardRatio = 1.5; // it reads a gradient too
    const double seconds = bytes / m_hardware.rates.elementwiseBytesPerSecond;
    add(TimePart::Elementwise, seconds, backwardRatio * seconds);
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
    }
    if (const bool isQuantized = flopsPerSecond != rates.bf16FlopsPerSecond; isQuantized) {
        const double castSeconds = m_hardware.overheads.castBytesPerValue / rates.elementwiseBytesPerSecond;
        add(TimePart::Elementwise, castSeconds * inputValues, castSeconds * outputValues);
    }
    if (m_shard.isFrozen && m_shard.learns(product.name))
        elementwise(m_hardware.overheads.adapterPasses * 2 * (inputValues + outputValues));
}

void BlockClock::normAndResidual() {
    const double streamBytes = 2 * m_shard.streamValues;
    const double start = mark();
    elementwise(2 * streamBytes);
    if (m_shard.recomputes(Module::Norm))
        recomputeSince(start);
    elementwise((m_shard.architecture.hiddenDropout > 0 ? 4 : 3) * streamBytes);
}

void BlockClock::tensorTraffic(double exposedShare) {
    const Resolved& plan = m_shard.plan;
    if (plan.tp == 1)
        return;
    const Link link = m_shard.linkOf(Group::Tp);
    const double bytes = 2 * m_shard.tokens * m_shard.hidden;
    const double seconds = 2 * link.gatherSeconds(bytes) * (plan.sequenceParallel() ? exposedShare : 1);
    add(TimePart::Tp, seconds, seconds);
    // Sequence parallelism gathers the input once more for the backward pass.
    countSent(Group::Tp, (plan.sequenceParallel() ? 5 : 4) * link.gatherBytes(bytes));
}

double BlockClock::launchShare(Module part) const {
    const Resolved::Graphs& graphs = m_shard.plan.graphs;
    if (graphs.holdsEveryKernel)
        return 0;
    return graphs.hold(part) ? m_hardware.host.graphedShare : 1;
}

// The CPU queues kernels while the GPU runs, so the slower of the two sets the pace. They drift in and out of step,
// which the 4-norm of the two times stands for.
void BlockClock::waitForLaunches(double launchSeconds) {
    const double gpuSeconds = m_time.totalSeconds;
    const double squaredRatio = launchSeconds * launchSeconds / (gpuSeconds * gpuSeconds);
    const double waitingSeconds = gpuSeconds * (std::sqrt(std::sqrt(1 + squaredRatio * squaredRatio)) - 1);
    add(TimePart::Launch, waitingSeconds / 2, waitingSeconds / 2);
}

} // namespace meshplan
