#include "model/job/checkpointformat.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

/// To save for any layout, Megatron-Core 0.19 gathers 12 bytes a parameter into the host memory of every rank.
constexpr double mostGatheredParameters = 1e9;

} // namespace

bool savesForAnyLayout(const Plan& plan) {
    if (plan.fsdp)
        return false;
    if (plan.target == Target::Nemo2 || !plan.distributedOptimizer || plan.recipe().muon)
        return true;
    if (plan.precisionAwareOptimizer) // the gather is in FP32, which does not keep its halves of master weights
        return false;
    return plan.task == Task::Lora || plan.model->parameters() / plan.tp / plan.pp <= mostGatheredParameters;
}

std::string describeOptimizerState(const Plan& plan) {
    std::string sharding = plan.shardsOptimizer() ? "the distributed optimizer" : "no distributed optimizer";
    if (plan.fsdp)
        sharding = "FSDP";
    if (!plan.usesPrecisionAwareAdam())
        return sharding;
    return fmt::format("{}, precision-aware with {} moments", sharding, plan.keepsMomentsInBf16() ? "BF16" : "FP32");
}

std::string describeSavedSizes(const Plan& plan) {
    return fmt::format("tp {}, pp {}, vp {}, ep {}, etp {}", plan.tp, plan.pp, plan.vp, plan.ep, plan.etp());
}

bool canLoadCheckpoints(const Plan& earlier, const Plan& next) {
    if (describeOptimizerState(earlier) != describeOptimizerState(next))
        return false;
    return savesForAnyLayout(earlier) || describeSavedSizes(earlier) == describeSavedSizes(next);
}

} // namespace meshplan
