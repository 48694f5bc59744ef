#include "model/site/ranks.h"

#include <numeric>

namespace meshplan {

bool hasRankGrid(const Plan& plan) {
    return plan.gpus() % plan.modelParallel() == 0 && plan.gpus() % plan.expertParallel() == 0;
}

Axis axisOf(const Plan& plan, Group group) {
    const int stagesFirst = plan.tpPpDpMapping ? plan.pp : 1;
    switch (group) {
    case Group::Tp: return {plan.tp, 1};
    case Group::Cp: return {plan.cp, plan.tp};
    case Group::Dp: return {plan.dp(), plan.tp * plan.cp * stagesFirst};
    case Group::Pp: return {plan.pp, plan.tp * plan.cp * (plan.tpPpDpMapping ? 1 : plan.dp())};
    case Group::Ep: return {plan.ep, plan.etp()};
    case Group::Etp: return {plan.etp(), 1};
    case Group::ExpertDp: break;
    }
    return {plan.expertDp(), plan.etp() * plan.ep * stagesFirst};
}

std::vector<std::vector<int>> rankGroups(const Plan& plan, Group group) {
    const Axis axis = axisOf(plan, group);
    std::vector<std::vector<int>> groups(plan.gpus() / axis.size);
    for (int rank = 0; rank < plan.gpus(); ++rank)
        groups[axis.groupIndex(rank)].push_back(rank);
    return groups;
}

int nvlinkRanks(const Plan& plan, const Site& site) {
    const int domain = site.nvlinkDomain(plan);
    if (domain <= plan.gpusPerNode())
        return domain;
    const int perNode = plan.ranksPerNode();
    const int nodes = plan.gpus() / perNode;
    const long long experts = plan.architecture().experts > 0 ? 1LL * plan.etp() * plan.ep : 1;
    const long long whole = std::lcm(1LL * plan.tp * plan.cp, experts);
    int best = perNode;
    long long bestShare = 0;
    for (int segment = std::min(nodes, domain / plan.gpusPerNode()); segment > 0 && bestShare < whole; --segment) {
        const long long share = nodes % segment == 0 ? std::gcd(1LL * segment * perNode, whole) : 0;
        if (share > bestShare) {
            bestShare = share;
            best = segment * perNode;
        }
    }
    return best;
}

int membersInDomain(Axis axis, int domainRanks) {
    const int span = axis.size * axis.stride;
    if (domainRanks % span == 0)
        return axis.size;
    // Groups that do not line up with the domains straddle them.
    return std::max(1, std::gcd(span, domainRanks) / axis.stride);
}

} // namespace meshplan
