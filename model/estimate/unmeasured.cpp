#include "model/estimate/unmeasured.h"

#include "model/blocks/slowdowns.h"

namespace meshplan {
namespace {

struct Feature {
    bool isUsed;
    const char* name;
};

auto unmeasuredMemory(const Resolved& plan) {
    const Architecture& architecture = plan.architecture();
    return std::to_array<Feature>({
        {plan.fsdp, "memory under FSDP (ten runs)"},
        {plan.offloadLayers > 0, "memory with offloading (two runs)"},
        {plan.precision == Precision::Fp8Mx, "memory in MXFP8"},
        {plan.precision == Precision::Nvfp4, "memory in NVFP4 (two runs)"},
        {plan.task == Task::Lora, "LoRA's memory (five runs)"},
        {architecture.hybrid, "Mamba's memory (one small run)"},
        {plan.graphs.areOn() && architecture.experts > 0, "memory of graphed MoE layers (one small run)"},
        {architecture.visionLayers > 0, "the vision tower"},
    });
}

/// Those that a search can choose or avoid.
auto unmeasuredLayout(const Plan& plan, Topology topology) {
    const Reach tensorReach = topology.reachOf(axisOf(plan, Group::Tp));
    const Reach expertReach = topology.reachOf({plan.architecture().experts > 0 ? plan.ep * plan.etp() : 1, 1});
    const bool isInRacks = topology.domainRanks > plan.gpusPerNode() || plan.gpu->isRackScale();
    return std::to_array<Feature>({
        {plan.cp > 16, "the speed of cp above 16"},
        {plan.tp > 8, "the speed of tp above 8"},
        {tensorReach != Reach::Nvlink, "tensor traffic outside NVLink"},
        {expertReach == Reach::Pcie, "expert traffic over PCIe"},
        {expertReach == Reach::Network && isInRacks, "expert traffic between racks"},
        {expertReach == Reach::Network && plan.ep * plan.etp() > 8 * topology.islandRanks,
         "expert traffic among more than 8 nodes"},
        {plan.fsdp && plan.cp > 2, "FSDP with cp above 2"},
        {plan.fsdp && plan.architecture().experts > 0 && plan.gpus() > 32LL * plan.ep * plan.etp(),
         "FSDP of experts among more than 32 GPUs"},
    });
}

auto unmeasuredSpeed(const Plan& plan, const Site& site) {
    const bool isMeasured = site.calibrationOf(*plan.gpu).measured.has_value();
    const bool hasKnownFabric = !site.profile.fabric || hasRunsBehindIt(site.profile.fabric);
    return std::to_array<Feature>({
        {plan.precision == Precision::Fp8Block, "the speed of subchannel FP8"},
        {plan.gpu->like != plan.gpu->id && !isMeasured, "speed on this GPU"},
        {!hasKnownFabric && !isMeasured && plan.nodes() > 1, "speed on this fabric"},
        {!plan.overrides.empty(), "recipe overrides"},
    });
}

} // namespace

bool hasUnmeasuredMemory(const Resolved& plan) {
    return std::ranges::any_of(unmeasuredMemory(plan), &Feature::isUsed);
}

bool hasUnmeasuredLayout(const Plan& plan, Topology topology) {
    return std::ranges::any_of(unmeasuredLayout(plan, topology), &Feature::isUsed);
}

Strings unmeasuredFeatures(const Plan& plan, const Site& site) {
    Strings names;
    const auto addUsed = [&](std::span<const Feature> features) {
        for (const Feature& feature : features) {
            if (feature.isUsed)
                names.emplace_back(feature.name);
        }
    };
    addUsed(unmeasuredMemory(resolve(plan)));
    addUsed(unmeasuredSpeed(plan, site));
    if (hasRankGrid(plan))
        addUsed(unmeasuredLayout(plan, Topology(plan, site)));
    return names;
}

} // namespace meshplan
