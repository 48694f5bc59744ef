#include "model/job/checkpointformat.h"
#include "model/blocks/blocks.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

/// To save for any layout, Megatron-Core 0.19 gathers 12 bytes a parameter into the host memory of every rank.
constexpr double mostGatheredParameters = 1e9;

} // namespace

bool savesForAnyLayout(const Resolved& plan) {
    if (plan.fsdp)
        return false;
    if (plan.can().reshardAnyOptimizerState || !plan.optimizer.isDistributed)
        return true;
    if (plan.optimizer.isPrecisionAware) // the gather is in FP32, which does not keep its halves of master weights
        return false;
    return plan.task == Task::Lora || parameterCount(*plan.model) / plan.tp / plan.pp <= mostGatheredParameters;
}

std::string describeOptimizerState(const Resolved& plan) {
    std::string sharding = plan.optimizer.isSharded ? "the distributed optimizer" : "no distributed optimizer";
    if (plan.fsdp)
        sharding = "FSDP";
    if (!plan.optimizer.isPrecisionAware)
        return sharding;
    return fmt::format("{}, precision-aware with {} moments", sharding,
                       plan.optimizer.hasBf16Moments ? "BF16" : "FP32");
}

std::string describeSavedSizes(const Resolved& plan) {
    return fmt::format("tp {}, pp {}, vp {}, ep {}, etp {}", plan.tp, plan.pp, plan.vp, plan.ep, plan.etp());
}

bool canLoadCheckpoints(const Resolved& earlier, const Resolved& next) {
    if (describeOptimizerState(earlier) != describeOptimizerState(next))
        return false;
    return savesForAnyLayout(earlier) || describeSavedSizes(earlier) == describeSavedSizes(next);
}

} // namespace meshplan
