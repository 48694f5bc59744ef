#include "model/blocks/link.h"

#include <cmath>

namespace meshplan {
namespace {

const Wire& innerWire(Axis axis, Topology topology, const LinkRates& rates) {
    if (topology.domainRanks == topology.islandRanks)
        return rates.nvlink;
    const bool sharesNvlink =
        membersInDomain(axis, topology.domainRanks) == membersInDomain(axis, topology.islandRanks);
    return sharesNvlink ? rates.nvlink : rates.pcie;
}

} // namespace

Link::Link(Axis axis, Topology topology, const LinkRates& rates)
    : m_rates(rates), m_inner(innerWire(axis, topology, rates)), m_size(axis.size),
      m_islandMembers(axis.size == 1 ? 1 : membersInDomain(axis, topology.islandRanks)),
      m_islands(m_size / m_islandMembers), m_doublings(m_islands > 2 ? std::log2(m_islands / 2) : 0) {}

double Link::gatherSeconds(double bytes) const {
    if (m_size == 1)
        return 0;
    if (m_islands == 1)
        return m_inner.latencySeconds + gatherBytes(bytes) / m_inner.ringBytesPerSecond;
    // NCCL runs one ring through each member's network adapter, so neighbours on an island add theirs up.
    const double congestion = 1 + m_rates.ringCongestion * m_doublings;
    double bytesPerSecond = m_islandMembers * m_rates.network.ringBytesPerSecond / congestion;
    if (m_islandMembers > 1)
        bytesPerSecond = std::min(bytesPerSecond, m_inner.ringBytesPerSecond);
    return m_rates.network.latencySeconds + m_islands * m_rates.hopSeconds + gatherBytes(bytes) / bytesPerSecond;
}

double Link::sendSeconds(double bytes) const {
    return m_size == 1 ? 0 : farthest().latencySeconds + bytes / farthest().ringBytesPerSecond;
}

double Link::allToAllSeconds(double bytes) const {
    if (m_size == 1)
        return 0;
    const double innerSeconds = bytes * (m_islandMembers - 1) / m_size / m_inner.allToAllBytesPerSecond;
    const double networkSeconds = bytes * (1 - 1 / m_islands) / m_rates.network.allToAllBytesPerSecond;
    const double congestion = 1 + m_rates.allToAllCongestion * m_doublings;
    return farthest().latencySeconds + std::max(innerSeconds, networkSeconds * congestion);
}

double Link::fusedSeconds(double bytes, double networkBytes) const {
    if (m_size == 1)
        return 0;
    const double innerSeconds = bytes / m_inner.fusedBytesPerSecond;
    const double congestion = 1 + m_rates.fusedCongestion * m_doublings;
    const double networkSeconds = congestion * networkBytes / m_rates.network.fusedBytesPerSecond;
    return farthest().fusedLatencySeconds + std::max(innerSeconds, networkSeconds) +
           m_rates.fusedForwardingShare * std::min(innerSeconds, networkSeconds);
}

} // namespace meshplan
