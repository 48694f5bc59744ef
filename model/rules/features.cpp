// Settings that exclude each other: Megatron's transformer_config.py, model_parallel_config.py, optimizer_config.py and
// mcore_fsdp_adapter.py, Bridge's training/config.py, and Transformer Engine's fp8.py. Some pass those checks and
// fail once the job runs; tests/gpu finds them.
#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkRecompute(const Resolved& plan, Findings& findings) {
    using enum Module;
    const Architecture& architecture = plan.architecture();
    const ModuleSet& modules = plan.recomputeModules;
    if (plan.offloadLayers > 0) {
        findings.errorIf(plan.offloadLayers >= architecture.layers, "offload-layers-limit", {"offload_layers"},
                         "{} layers are to be offloaded, but at most {} of the {} can be.", plan.offloadLayers,
                         architecture.layers - 1, architecture.layers);
        findings.errorIf(plan.pp > 1, "offload-with-pp", {"offload_layers", "pp"},
                         "Offloading needs pp = 1, but pp is {}.", plan.pp);
        findings.errorIf(plan.recomputeLayers > 0 || !modules.empty(), "offload-with-recompute",
                         {"offload_layers", "recompute_layers", "recompute_modules"},
                         "Offloading cannot be combined with recomputing.");
    }
    findings.warnIf(architecture.hybrid && plan.offloadLayers > 0, "hybrid-ignores-offload", {"offload_layers"},
                    "Megatron's hybrid stack never offloads layers, so offload_layers does nothing.");
    findings.warnIf(
        !plan.canRecomputeLayers() && plan.recomputeLayers > 0, "hybrid-ignores-recompute", {"recompute_layers"},
        "{}'s hybrid stack never recomputes whole layers, so recompute_layers does nothing.", plan.knownRelease().core);
    if (modules.empty())
        return;
    findings.errorIf(plan.recomputeLayers > 0, "recompute-layers-with-modules",
                     {"recompute_modules", "recompute_layers"},
                     "Recompute either {} whole layers or a list of modules, not both.", plan.recomputeLayers);
    const bool known = modules.isWithin(recomputableModules);
    findings.errorIf(!known, "recompute-module-unknown", {"recompute_modules"},
                     "Only core_attn, moe_act, layernorm, mla_up_proj, mlp, moe and shared_experts can be recomputed.");
    findings.errorIf(modules.has(MoeActivation) && (architecture.experts == 0 || !architecture.groupedGemm),
                     "recompute-moe-act-needs-moe", {"recompute_modules"},
                     "Recomputing moe_act needs experts that run as a grouped GEMM, and this model has none.");
    findings.errorIf(modules.has(MlaUp) && !architecture.mla, "recompute-mla-needs-mla", {"recompute_modules"},
                     "Recomputing mla_up_proj needs latent attention, and this model has none.");
    findings.errorIf(plan.precision == Precision::Fp8Delayed && (modules.has(MoeActivation) || modules.has(Norm)),
                     "recompute-with-delayed-scaling", {"recompute_modules", "precision"},
                     "moe_act and layernorm cannot be recomputed under FP8 delayed scaling.");
}

void checkPrecision(const Resolved& plan, Findings& findings) {
    const Gpu& gpu = *plan.gpu;
    const Findings::Keys keys{"precision", "gpu"};
    const char* const rule = "precision-needs-gpu";
    if (findings.errorIf(plan.isFp8() && gpu.fp8Tflops == 0, rule, keys, "The {} has no FP8; that came with Hopper.",
                         gpu.name) ||
        findings.errorIf(plan.precision == Precision::Nvfp4 && gpu.fp4Tflops == 0, rule, keys,
                         "The {} has no FP4; that came with Blackwell.", gpu.name))
        return;
    findings.errorIf(plan.precision == Precision::Fp8Mx && !gpu.isBlackwell(), rule, keys,
                     "MXFP8 needs a Blackwell GPU, which the {} is not.", gpu.name);
    findings.errorIf(plan.precision == Precision::Fp8Mx && gpu.capability >= 12, rule, keys,
                     "Transformer Engine has no MXFP8 kernels for the {}.", gpu.name);
    if (findings.errorIf(plan.precision == Precision::Fp8Block && gpu.capability < 9, rule, keys,
                         "Subchannel FP8 came with Hopper, and the {} is older.", gpu.name))
        return;
    findings.errorIf(!plan.can().runBlockFp8OnBlackwell && plan.precision == Precision::Fp8Block && gpu.capability != 9,
                     rule, keys, "{}'s Transformer Engine runs subchannel FP8 only on Hopper, not on the {}.",
                     plan.target->name, gpu.name);
    findings.errorIf(!plan.can().trainInNvfp4 && plan.precision == Precision::Nvfp4, "precision-needs-target",
                     {"target", "precision"}, "{} cannot train in NVFP4{}.", plan.target->name,
                     WhoCan{&Capabilities::trainInNvfp4});
    const Architecture& architecture = plan.architecture();
    findings.errorIf(plan.fp8ActivationInput && !(architecture.gated && architecture.activation == Activation::Silu),
                     "fp8-input-needs-swiglu", {"fp8_activation_input"}, "Only SwiGLU can keep its input in FP8.");
}

void checkDataParallel(const Resolved& plan, Findings& findings) {
    findings.errorIf(plan.asked().precisionAwareOptimizer && !plan.optimizer.isSharded,
                     "precision-aware-needs-distributed", {"distributed_optimizer", "precision_aware_optimizer"},
                     "The precision-aware optimizer needs the distributed optimizer.");
    findings.errorIf(plan.asked().adamMoments == Moments::Bf16 && !plan.asked().precisionAwareOptimizer,
                     "moments-need-precision-aware", {"precision_aware_optimizer", "adam_moments"},
                     "BF16 Adam moments need the precision-aware optimizer.");
    findings.errorIf(plan.userBuffers && plan.expandableSegments && !plan.can().registerExpandableSegments,
                     "user-buffers-with-expandable-segments", {"expandable_segments", "user_buffers"},
                     "{} cannot register user buffers in expandable segments.", plan.knownRelease().core);
    findings.errorIf(plan.deferredOutputGradients() > 0 && !plan.gradientFusion(), "deferral-needs-fusion",
                     {"wgrad_deferral_limit", "gradient_accumulation_fusion"},
                     "Deferring the output layer's gradients needs fused gradient accumulation.");
    findings.errorIf(plan.fsdpDoubleBuffer && !plan.fsdp, "double-buffer-needs-fsdp", {"fsdp_double_buffer", "fsdp"},
                     "The double buffer is FSDP's, and FSDP is off.");
}

void checkFsdp(const Resolved& plan, Findings& findings) {
    const Capabilities& can = plan.can();
    const Release& release = plan.knownRelease();
    findings.errorIf(plan.pp > plan.mostStages(), "fsdp-with-pp", {"fsdp", "pp"},
                     "Megatron's FSDP lays its mesh over all GPUs, so it needs pp = 1, but pp is {}.", plan.pp);
    findings.errorIf(plan.optimizer.algorithm == Algorithm::Muon, "fsdp-with-muon", {"fsdp"},
                     "This plan trains with Muon, which cannot update the shards that FSDP keeps.");
    findings.errorIf(plan.tpPpDpMapping && !can.placeStagesFirstUnderFsdp, "fsdp-with-mapping",
                     {"use_tp_pp_dp_mapping", "fsdp"}, "{} refuses FSDP with stages placed before replicas.",
                     plan.target->name);
    findings.errorIf(plan.optimizer.isPrecisionAware && !can.runPrecisionAwareUnderFsdp, "fsdp-with-precision-aware",
                     {"fsdp", "precision_aware_optimizer"}, "The precision-aware optimizer crashes under {}'s FSDP.",
                     release.core);
    if (can.checkpointUnderFsdp) {
        findings.errorIf(plan.task == Task::Lora || plan.weights.areImported(), "fsdp-with-weights", {"fsdp"},
                         "FSDP cannot load the weights that fine-tuning starts from.");
        return;
    }
    if (findings.errorIf(!plan.isBenchmark(), "fsdp-without-checkpoints", {"fsdp", "target"},
                         "{} cannot save checkpoints under FSDP, so it can use FSDP only in a benchmark.",
                         release.library))
        return;
    findings.errorIf(plan.weights.areLoaded(), "fsdp-with-weights", {"fsdp"},
                     "{} cannot load a checkpoint or imported weights under FSDP.", plan.target->name);
}

void checkQuantizedWeights(const Resolved& plan, Findings& findings) {
    if (!plan.weights.areQuantized)
        return;
    findings.errorIf(plan.precision == Precision::Fp8Delayed && plan.optimizer.isPrecisionAware && !plan.fsdp,
                     "precision-aware-with-delayed-scaling",
                     {"quantized_weights", "precision_aware_optimizer", "precision"},
                     "Transformer Engine's precision-aware Adam cannot update FP8 weights that have delayed scales.");
    const bool needsMasterCopies = !plan.isBenchmark() || !plan.can().quantizeReplicatedWeights;
    findings.errorIf(needsMasterCopies && !plan.optimizer.isSharded && plan.task != Task::Lora,
                     "quantized-weights-need-distributed", {"distributed_optimizer", "quantized_weights"},
                     "Only the distributed optimizer keeps master copies of quantized weights.");
    findings.errorIf(!plan.weights.canResumeQuantized, "quantized-experts-cannot-resume",
                     {"quantized_weights", "precision"},
                     "A checkpoint of FP8 expert weights with delayed scales cannot be loaded again.");
}

void checkPacking(const Resolved& plan, Findings& findings) {
    findings.errorIf(plan.microBatch > 1, "packing-needs-micro-batch-1", {"micro_batch", "packed_sequences"},
                     "Packed sequences need a micro batch of 1, but it is {}.", plan.microBatch);
    findings.errorIf(plan.cp > 1 && !plan.can().splitPackedSequences, "packing-with-cp",
                     {"cp", "target", "packed_sequences"}, "{} cannot split packed sequences over cp = {} GPUs{}.",
                     plan.target->name, plan.cp, WhoCan{&Capabilities::splitPackedSequences});
}

void checkDispatch(const Resolved& plan, Findings& findings) {
    const Capabilities& can = plan.can();

    findings.errorIf(!can.runHybridEp && plan.dispatcher == Dispatcher::HybridEp, "dispatcher-needs-target",
                     {"moe_dispatcher", "target"}, "{} cannot run HybridEP{}.", plan.knownRelease().core,
                     WhoCan{&Capabilities::runHybridEp});
    findings.errorIf(!can.runDeepEpInRacks && plan.dispatcher == Dispatcher::DeepEp && plan.gpu->isRackScale(),
                     "dispatcher-needs-gpu", {"moe_dispatcher"}, "{} refuses DeepEP on the {}.", plan.target->name,
                     plan.gpu->name);
    findings.errorIf(
        plan.hasFusedDispatcher() && plan.gpu->isPcieCard() && plan.ep * plan.etp() > plan.gpu->nvlinkDomain,
        "dispatcher-needs-gpu", {"moe_dispatcher"},
        "DeepEP and HybridEP need NVLink between the GPUs of a node, and nodes of the {} use PCIe.", plan.gpu->name);
    findings.errorIf(plan.dispatcher == Dispatcher::DeepEp && plan.ep == 1 && plan.etp() == 1, "dispatcher-needs-ep",
                     {"moe_dispatcher", "ep"}, "DeepEP needs experts on more than one GPU, but ep x etp is 1.");
    const bool cannotPad = plan.dispatcher == Dispatcher::DeepEp ||
                           (plan.dispatcher == Dispatcher::AllGather && !can.dropTokensWithAllGather);
    findings.errorIf(plan.routing == Routing::TokenDrop && cannotPad, "token-drop-needs-alltoall",
                     {"moe_dispatcher", "moe_routing"},
                     "This dispatcher cannot pad experts to a fixed capacity, as token-drop does.");
}

void checkDispatchOverlap(const Resolved& plan, Findings& findings) {
    const char* const rule = "a2a-overlap";
    const bool graphsFeedForward = plan.asked().graphScope.has(Module::Moe) || plan.asked().graphScope.has(Module::Mlp);
    findings.errorIf(plan.ep == 1, rule, {"moe_a2a_overlap", "ep"}, "There is no expert traffic to overlap at ep = 1.");
    findings.errorIf(plan.pp > 1 && plan.vp == 1, rule, {"moe_a2a_overlap", "vp"},
                     "Overlapping the dispatch at pp = {} needs vp above 1.", plan.pp);
    findings.errorIf(plan.dispatcher == Dispatcher::AllGather, rule, {"moe_a2a_overlap", "moe_dispatcher"},
                     "The allgather dispatcher cannot be overlapped.");
    findings.errorIf(plan.recomputeLayers > 0 || plan.recomputeModules.has(Module::Moe), rule,
                     {"moe_a2a_overlap", "recompute_layers", "recompute_modules"},
                     "The dispatch cannot be overlapped while it is recomputed.");
    findings.errorIf(plan.mtpLayers() > 1, rule, {"moe_a2a_overlap"},
                     "The dispatch can be overlapped with one MTP layer at most, and the model has {}.",
                     plan.mtpLayers());
    findings.errorIf(plan.asked().cudaGraphs && plan.graphs.impl == GraphImpl::TransformerEngine && graphsFeedForward,
                     rule, {"moe_a2a_overlap", "cuda_graph_scope"},
                     "The dispatch cannot be overlapped while mlp or moe is graphed.");
    // The overlapped schedule passes return_schedule_plan, which the forward step has to take.
    findings.errorIf(!plan.can().overlapDispatch, rule, {"moe_a2a_overlap", "target"},
                     "{} cannot run the overlapped schedule{}.", plan.target->name,
                     WhoCan{&Capabilities::overlapDispatch});
}

} // namespace

void checkFeatures(const Resolved& plan, Findings& findings) {
    checkRecompute(plan, findings);
    if (plan.asked().cudaGraphs)
        checkGraphs(plan, findings);
    checkPrecision(plan, findings);
    checkDataParallel(plan, findings);
    if (plan.fsdp)
        checkFsdp(plan, findings);
    checkQuantizedWeights(plan, findings);
    if (plan.architecture().experts > 0)
        checkDispatch(plan, findings);
    if (plan.overlap.dispatch)
        checkDispatchOverlap(plan, findings);
    if (plan.data.isPacked)
        checkPacking(plan, findings);
}

} // namespace meshplan
