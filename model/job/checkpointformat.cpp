#include "model/job/checkpointformat.h"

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

} // namespace meshplan
