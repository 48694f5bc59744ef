#pragma once

#include "model/blocks/hardware.h"
#include "model/site/ranks.h"

namespace meshplan {

/// One kind of group on the links that it really crosses.
class Link {
public:
    Link(Axis axis, Topology topology, const LinkRates& rates);

    /// The nodes, or segments of racks, that the group is spread over.
    [[nodiscard]] double islands() const { return m_islands; }

    /// What each member sends in an all-gather or reduce-scatter of a tensor of `bytes`.
    [[nodiscard]] double gatherBytes(double bytes) const { return bytes - bytes / m_size; }
    [[nodiscard]] double gatherSeconds(double bytes) const;
    /// To a peer at the far end of the group's slowest link.
    [[nodiscard]] double sendSeconds(double bytes) const;
    /// NCCL's all-to-all of a tensor of `bytes` on each member.
    [[nodiscard]] double allToAllSeconds(double bytes) const;
    /// A fused dispatch, in which each member sends `bytes` to its peers, and `networkBytes` to other islands.
    [[nodiscard]] double fusedSeconds(double bytes, double networkBytes) const;

private:
    [[nodiscard]] const Wire& farthest() const { return m_islands > 1 ? m_rates.network : m_inner; }

    const LinkRates& m_rates;
    const Wire& m_inner; ///< between the members of one island
    double m_size;
    double m_islandMembers;
    double m_islands;
    double m_doublings; ///< of the islands, beyond two
};

} // namespace meshplan
