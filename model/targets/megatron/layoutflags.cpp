#include "model/plan/fields.h"
#include "model/targets/megatron/megatron.h"

namespace meshplan::megatron {
namespace {

/// Each MTP layer of a hybrid follows its stages, after a slash.
void writeHybridStages(FlagList& flags, const Resolved& plan, const Split& split) {
    std::string pattern = patternWithStages(plan, split);
    for (int layer = 0; layer < plan.mtpLayers(); ++layer)
        pattern += "/" + plan.architecture().mtpPattern;
    flags.add("hybrid-layer-pattern", pattern);
}

void writeStages(FlagList& flags, const Resolved& plan, const Split& split) {
    if (plan.layout.isSet()) { // which says how many chunks there are
        flags.add("pipeline-model-parallel-layout", layoutText(plan, split));
        return;
    }
    flags.addIf(plan.vp > 1, "num-virtual-stages-per-pipeline-rank", plan.vp);
    copyKeys(flags, plan, {"account-for-embedding-in-pipeline-split", "account-for-loss-in-pipeline-split"});
    if (plan.firstStageLayers)
        flags.add("decoder-first-pipeline-num-layers", *plan.firstStageLayers);
    if (plan.lastStageLayers)
        flags.add("decoder-last-pipeline-num-layers", *plan.lastStageLayers);
}

void writeParallelism(FlagList& flags, const Resolved& plan, const Split& split) {
    flags.group("Parallelism");
    copyKeys(flags, plan, {"tensor-model-parallel-size", "pipeline-model-parallel-size", "context-parallel-size"});
    if (plan.architecture().experts > 0)
        copyKeys(flags, plan, {"expert-model-parallel-size", "expert-tensor-parallel-size"});
    flags.addIf(plan.sequenceParallel(), "sequence-parallel");
    if (plan.architecture().hybrid)
        writeHybridStages(flags, plan, split);
    else if (plan.pp > 1)
        writeStages(flags, plan, split);
    if (plan.cp > 1)
        copyKeys(flags, plan, {"cp-comm-type"});
    copyKeys(flags, plan, {"use-tp-pp-dp-mapping"});
}

void writePrecision(FlagList& flags, const Resolved& plan) {
    flags.group("Precision");
    flags.add("bf16");
    copyKeys(flags, plan, {"grad-reduce-in-bf16"});
    if (plan.precision == Precision::Bf16)
        return;
    const std::string prefix = plan.isFp8() ? "fp8-" : "fp4-";
    if (plan.isFp8())
        flags.add("fp8-format", plan.precision == Precision::Fp8Mx ? "e4m3" : "hybrid");
    else
        flags.add("fp4-format", "e2m1");
    flags.add(prefix + "recipe", precisionRecipe(plan));
    flags.addIf(plan.weights.areQuantized, prefix + "param-gather");
    if (plan.precision == Precision::Fp8Delayed) {
        flags.add("fp8-amax-history-len", 1024);
        flags.add("fp8-amax-compute-algo", "max");
    }
    flags.addIf(keepsOuterLayersInBf16(plan), "first-last-layers-bf16");
}

void writeMemory(FlagList& flags, const Resolved& plan) {
    flags.group("Memory");
    if (plan.recomputeLayers > 0) {
        flags.add("recompute-granularity", "full");
        flags.add("recompute-method", "block");
        flags.add("recompute-num-layers", plan.recomputeLayers);
    } else if (!plan.recomputeModules.empty()) {
        flags.add("recompute-granularity", "selective");
        flags.add("recompute-modules", plan.recomputeModules.names());
    }
    copyKeys(flags, plan, {"cpu-offloading-num-layers"});
    if (plan.fp8ActivationInput)
        flags.setWithoutFlag("activation_func_fp8_input_store", true);
    flags.addIf(plan.optimizer.isDistributed, "use-distributed-optimizer");
    flags.addIf(plan.optimizer.isPrecisionAware, "use-precision-aware-optimizer");
    flags.addIf(plan.optimizer.hasBf16Moments, "exp-avg-dtype", "bf16");
    flags.addIf(plan.optimizer.hasBf16Moments, "exp-avg-sq-dtype", "bf16");
    if (!plan.fsdp)
        return;
    copyKeys(flags, plan, {"use-megatron-fsdp", "fsdp-double-buffer", "keep-fp8-transpose-cache"});
    flags.add("data-parallel-sharding-strategy", "optim_grads_params");
    flags.addIf(plan.gradReduceInFp32, "megatron-fsdp-main-grads-dtype", "fp32");
    flags.add("init-model-with-meta-device");
}

void writeCommunication(FlagList& flags, const Resolved& plan) {
    flags.group("Communication");
    flags.addIf(plan.overlap.tensor, "tp-comm-overlap");
    flags.addIf(plan.overlap.gradients, "overlap-grad-reduce");
    flags.addIf(plan.overlap.weightGather, "overlap-param-gather");
    flags.addIf(averagesInCollective(plan), "ddp-average-in-collective");
    if (plan.deferredOutputGradients() > 0) {
        flags.add("defer-embedding-wgrad-compute");
        flags.add("wgrad-deferral-limit", plan.deferredOutputGradients());
    }
    copyKeys(flags, plan, {"use-nccl-ub", "use-sharp", "nccl-communicator-config-path"});
}

void writeDispatch(FlagList& flags, const Resolved& plan) {
    const Json dispatcher = planTable().get(plan, "moe_dispatcher");
    flags.add("moe-token-dispatcher-type", plan.hasFusedDispatcher() ? Json("flex") : dispatcher);
    flags.addIf(plan.hasFusedDispatcher(), "moe-flex-dispatcher-backend", dispatcher);
    copyKeys(flags, plan, {"moe-permute-fusion"});
    flags.addIf(plan.overlap.dispatch, "overlap-moe-expert-parallel-comm");
    flags.addIf(plan.overlap.delaysExpertGradients, "delay-wgrad-compute");
    flags.addIf(plan.routing == Routing::ForcedBalance, "moe-router-force-load-balancing");
    if (plan.routing == Routing::TokenDrop) {
        flags.add("moe-expert-capacity-factor", 1.0);
        flags.add("moe-pad-expert-input-to-capacity");
    }
}

void writeKernels(FlagList& flags, const Resolved& plan) {
    flags.group("Kernels");
    if (plan.crossEntropy != CrossEntropy::Unfused) {
        flags.add("cross-entropy-loss-fusion");
        flags.add("cross-entropy-fusion-impl", planTable().get(plan, "cross_entropy"));
    }
    copyKeys(flags, plan, {"no-gradient-accumulation-fusion"});
    // The check waits for the GPU, which a graph cannot.
    flags.addIf(plan.isBenchmark() || plan.graphs.spanIteration(), "no-check-for-nan-in-loss-and-grad");
    flags.add("manual-gc");
    flags.add("manual-gc-interval", 100);
    if (!plan.graphs.areOn())
        return;
    flags.add("cuda-graph-impl", plan.graphs.spanIteration() ? "full_iteration" : "transformer_engine");
    flags.addIf(!plan.graphs.scope.empty(), "cuda-graph-modules", plan.graphs.scope.names());
    flags.add("te-rng-tracker");
    if (plan.graphs.spanIteration() && plan.pp > 1 && plan.vp == 1)
        flags.setWithoutFlag("batch_p2p_comm", false);
    if (plan.graphs.stashesTokens) {
        flags.add("moe-expert-rank-capacity-factor", 1.5);
        flags.add("moe-paged-stash");
        flags.add("use-transformer-engine-op-fuser");
    }
}

} // namespace

void copyKeys(FlagList& flags, const Plan& plan, std::initializer_list<const char*> names) {
    for (const char* name : names) {
        const FlagLink& link = linkOf(planLinks(), name);
        flags.state(link, planTable().effective(plan, link.key));
    }
}

void writeLayoutFlags(FlagList& flags, const Resolved& plan, const Split& split) {
    if (plan.architecture().experts > 0) // in the model's last group
        writeDispatch(flags, plan);
    writeParallelism(flags, plan, split);
    writePrecision(flags, plan);
    writeMemory(flags, plan);
    writeCommunication(flags, plan);
    writeKernels(flags, plan);
}

} // namespace meshplan::megatron
