#pragma once

#include "model/site/site.h"

namespace meshplan {

enum class Group : std::uint8_t { Tp, Cp, Dp, Pp, Ep, Etp, ExpertDp };

inline constexpr std::array<std::string_view, 7> groupNames{"tp", "cp", "dp", "pp", "ep", "etp", "expert_dp"};

/// The ranks of one kind of group are `stride` apart.
struct Axis {
    int size = 1;
    int stride = 1;

    [[nodiscard]] int position(int rank) const { return rank / stride % size; }
    [[nodiscard]] int firstPeer(int rank) const { return rank - position(rank) * stride; }
    /// Which of the groups of this kind a rank is in, counted by their first ranks.
    [[nodiscard]] int groupIndex(int rank) const { return rank / (stride * size) * stride + rank % stride; }
};

/// Whether the parallel sizes divide the GPUs. The other functions here need that.
bool hasRankGrid(const Plan& plan);

/// Mirrors RankGenerator in Megatron's parallel_state.py.
Axis axisOf(const Plan& plan, Group group);
std::vector<std::vector<int>> rankGroups(const Plan& plan, Group group);

/// The neighbouring ranks that really share NVLink. In an NVL72 rack that is the Slurm segment: the most nodes that
/// divide the job and hold whole tensor, context and expert groups, or as many of those as a rack can.
int nvlinkRanks(const Plan& plan, const Site& site);

/// How many members of one group sit in one NVLink domain, in the worst case. The same holds for a node.
int membersInDomain(Axis axis, int domainRanks);

/// The slowest link that a group has to cross.
enum class Reach : std::uint8_t { Nvlink, Pcie, Network };
inline constexpr std::array<std::string_view, 3> reachNames{"NVLink", "PCIe", "network"};

/// How the ranks of a plan are joined.
struct Topology {
    Topology(const Plan& plan, const Site& site)
        : domainRanks(nvlinkRanks(plan, site)), islandRanks(std::max(domainRanks, plan.ranksPerNode())) {}

    int domainRanks; ///< that share NVLink
    int islandRanks; ///< that reach each other without the network: a node, or a segment of a rack

    [[nodiscard]] Reach reachOf(Axis axis) const {
        if (membersInDomain(axis, islandRanks) < axis.size)
            return Reach::Network;
        return membersInDomain(axis, domainRanks) < axis.size ? Reach::Pcie : Reach::Nvlink;
    }
};

} // namespace meshplan
