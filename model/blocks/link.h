#pragma once

#include "model/blocks/hardware.h"
#include "model/site/ranks.h"

namespace meshplan {

/// One kind of group on the links that it really crosses.
class Link {
public:
    Link(Axis axis, int domainRanks, const LinkRates& rates) : m_size(axis.size) {
        if (axis.size == 1)
            return;
        const int members = membersInDomain(axis, domainRanks);
        const bool inside = members == axis.size;
        if (inside) {
            m_secondsPerByte = m_sendSecondsPerByte = 1 / rates.nvlinkBytesPerSecond;
            m_latency = m_sendLatency = rates.nvlinkLatencySeconds;
            return;
        }
        // NCCL runs one ring through each member's network adapter, so neighbours in a domain add theirs up.
        m_secondsPerByte = 1 / std::min(rates.nvlinkBytesPerSecond, members * rates.networkBytesPerSecond);
        constexpr double latencyForEachDomain = 0.25;
        m_latency = rates.networkLatencySeconds * (1 + latencyForEachDomain * (m_size / members));
        m_sendSecondsPerByte = 1 / rates.networkBytesPerSecond;
        m_sendLatency = rates.networkLatencySeconds;
    }

    /// What each member sends in an all-gather or reduce-scatter of a tensor of `bytes`.
    [[nodiscard]] double gatherBytes(double bytes) const { return bytes - bytes / m_size; }
    [[nodiscard]] double gatherSeconds(double bytes) const { return m_latency + gatherBytes(bytes) * m_secondsPerByte; }
    [[nodiscard]] double sendSeconds(double bytes) const { return m_sendLatency + bytes * m_sendSecondsPerByte; }

private:
    double m_size;
    double m_secondsPerByte = 0;
    double m_latency = 0;
    double m_sendSecondsPerByte = 0;
    double m_sendLatency = 0;
};

} // namespace meshplan
