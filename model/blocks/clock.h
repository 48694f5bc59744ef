#pragma once

#include "model/blocks/shard.h"
#include "model/blocks/timepart.h"

namespace meshplan {

/// One block's passes over one microbatch, on one GPU.
struct BlockTime {
    double forwardSeconds = 0;
    double totalSeconds = 0;                           ///< forward, backward, and modules that are recomputed
    std::array<double, blockTimeParts> parts{};        ///< the total, by TimePart
    std::array<double, groupNames.size()> sentBytes{}; ///< by Group

    /// Of the GPU's own work, without traffic or waiting.
    [[nodiscard]] double kernelSeconds() const {
        return parts[size_t(TimePart::Matrices)] + parts[size_t(TimePart::AttentionCore)] +
               parts[size_t(TimePart::Elementwise)];
    }
};

/// `count` products that share `rows` rows, each with its own matrix of `inputs` x `outputs`.
struct Product {
    Module name = Module::Unknown; ///< by which LoRA knows it
    double rows = 0;
    double inputs = 0;
    double outputs = 0;
    double count = 1;
    double castShare = 1; ///< what fused kernels leave of quantizing
};

/// Adds up the kernels and the traffic of one block, in the order in which it runs them.
class BlockClock {
public:
    /// `attentionSeconds` are those of the kernels of the attention block that comes before this one in a layer.
    BlockClock(const Shard& shard, double attentionSeconds)
        : m_shard(shard), m_hardware(shard.hardware), m_attentionSeconds(attentionSeconds) {}

    [[nodiscard]] const BlockTime& time() const { return m_time; }
    /// A point of the forward pass, for recomputeSince().
    [[nodiscard]] double mark() const { return m_time.forwardSeconds; }

    void add(TimePart part, double forwardSeconds, double backwardSeconds) {
        m_time.parts[size_t(part)] += forwardSeconds + backwardSeconds;
        m_time.forwardSeconds += forwardSeconds;
        m_time.totalSeconds += forwardSeconds + backwardSeconds;
    }
    void countSent(Group group, double bytes) { m_time.sentBytes[size_t(group)] += bytes; }
    void recomputeSince(double mark) {
        add(TimePart::Recompute, 0, m_time.forwardSeconds - mark);
        m_hostSeconds += m_hardware.host.recomputeSeconds;
    }

    /// A kernel that is bound by the bytes of its forward pass.
    void elementwise(double bytes);
    /// In the plan's precision.
    void linear(const Product& product) { linear(product, m_hardware.rates.matrixFlopsPerSecond); }
    void linear(const Product& product, double flopsPerSecond);
    void normAndResidual();
    /// A gather and a scatter of the residual stream in each pass, or this share of them.
    void tensorTraffic(double share = 1);
    /// The same between two products, behind which tp_comm_overlap can hide it for as long as they run.
    void overlappableTensorTraffic();
    /// Of `seconds` of expert traffic in both passes, the share that the kernels of another microbatch do not hide.
    [[nodiscard]] double exposedDispatchShare(double seconds) const;

    /// The share of its launches that the CPU still makes for a part of a layer, given the plan's graphs.
    [[nodiscard]] double launchShare(Module part) const;
    /// Ends a block whose modules the CPU needs this long to launch, in both passes.
    void waitForLaunches(double launchSeconds, double launchedShare);

private:
    [[nodiscard]] double streamGatherSeconds() const;
    void addTensorTraffic(double forwardSeconds, double backwardSeconds);

    const Shard& m_shard;
    const Hardware& m_hardware;
    BlockTime m_time;
    double m_attentionSeconds;
    double m_hostSeconds = 0; ///< for collectives, hooks and recomputing
};

} // namespace meshplan
