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
};

/// `count` products that share `rows` rows, each with its own matrix of `inputs` x `outputs`.
struct Product {
    Module name = Module::Unknown; ///< by which LoRA knows it
    double rows = 0;
    double inputs = 0;
    double outputs = 0;
    double count = 1;
};

/// Adds up the kernels and the traffic of one block, in the order in which it runs them.
class BlockClock {
public:
    explicit BlockClock(const Shard& shard) : m_shard(shard), m_hardware(shard.hardware) {}

    [[nodiscard]] const BlockTime& time() const { return m_time; }
    /// A point of the forward pass, for recomputeSince().
    [[nodiscard]] double mark() const { return m_time.forwardSeconds; }

    void add(TimePart part, double forwardSeconds, double backwardSeconds) {
        m_time.parts[size_t(part)] += forwardSeconds + backwardSeconds;
        m_time.forwardSeconds += forwardSeconds;
        m_time.totalSeconds += forwardSeconds + backwardSeconds;
    }
    void countSent(Group group, double bytes) { m_time.sentBytes[size_t(group)] += bytes; }
    void recomputeSince(double mark) { add(TimePart::Recompute, 0, m_time.forwardSeconds - mark); }

    /// A kernel that is bound by the bytes of its forward pass.
    void elementwise(double bytes);
    /// In the plan's precision.
    void linear(const Product& product) { linear(product, m_hardware.rates.matrixFlopsPerSecond); }
    void linear(const Product& product, double flopsPerSecond);
    void normAndResidual();
    /// One gather and one scatter of the residual stream in each pass, of which `exposedShare` cannot be hidden.
    void tensorTraffic(double exposedShare);
    /// The same between two products, behind which tp_comm_overlap can hide it.
    void overlappableTensorTraffic() { tensorTraffic(m_shard.plan.overlap.tensor ? m_hardware.exposed.tensor : 1); }

    /// The share of its launches that the CPU still makes for a part of a layer, given the plan's graphs.
    [[nodiscard]] double launchShare(Module part) const;
    /// Ends a block for whose two passes the CPU needs this long.
    void waitForLaunches(double launchSeconds);

private:
    const Shard& m_shard;
    const Hardware& m_hardware;
    BlockTime m_time;
};

} // namespace meshplan
