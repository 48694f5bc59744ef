#include "model/estimate/unmeasured.h"

namespace meshplan {
namespace {

struct Feature {
    bool isUsed;
    const char* name;
};

auto unmeasuredMemory(const Resolved& plan) {
    const Architecture& architecture = plan.architecture();
    return std::to_array<Feature>({
        {plan.fsdp, "memory under FSDP"},
        {plan.offloadLayers > 0, "memory with offloading"},
        {plan.precision == Precision::Fp8Mx, "memory in MXFP8"},
        {plan.precision == Precision::Nvfp4, "memory in NVFP4 (two runs)"},
        {plan.task == Task::Lora, "LoRA's memory (two runs)"},
        {architecture.hybrid, "Mamba's memory (one small run)"},
        {plan.graphs.areOn() && architecture.experts > 0, "memory of graphed MoE layers (one small run)"},
        {architecture.visionLayers > 0, "the vision tower"},
    });
}

auto unmeasuredSpeed(const Plan& plan) {
    return std::to_array<Feature>({
        {plan.cp > 4, "the speed of cp above 4"},
        {plan.precision == Precision::Fp8Block, "the speed of subchannel FP8"},
        {plan.gpu->like != plan.gpu->id, "speed on this GPU"},
        {!plan.overrides.empty(), "recipe overrides"},
    });
}

} // namespace

bool hasUnmeasuredMemory(const Resolved& plan) {
    return std::ranges::any_of(unmeasuredMemory(plan), &Feature::isUsed);
}

Strings unmeasuredFeatures(const Plan& plan) {
    Strings names;
    const auto addUsed = [&](std::span<const Feature> features) {
        for (const Feature& feature : features) {
            if (feature.isUsed)
                names.emplace_back(feature.name);
        }
    };
    addUsed(unmeasuredMemory(resolve(plan)));
    addUsed(unmeasuredSpeed(plan));
    return names;
}

} // namespace meshplan
