// Settings that exclude each other: Megatron's transformer_config.py, model_parallel_config.py, optimizer_config.py and
// mcore_fsdp_adapter.py, Bridge's training/config.py, and Transformer Engine's fp8.py.
#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkRecompute(const Plan& p, Findings& f) {
    using enum Module;
    const Architecture& a = p.architecture();
    const ModuleSet& modules = p.recomputeModules;
    if (p.offloadLayers > 0) {
        f.errorIf(p.offloadLayers >= a.layers, "offload-layers-limit", {"offload_layers"},
                  "{} layers are to be offloaded, but at most {} of the {} can be.", p.offloadLayers, a.layers - 1,
                  a.layers);
        f.errorIf(p.pp > 1, "offload-with-pp", {"offload_layers", "pp"}, "Offloading needs pp = 1, but pp is {}.",
                  p.pp);
        f.errorIf(p.recomputeLayers > 0 || !modules.empty(), "offload-with-recompute",
                  {"offload_layers", "recompute_layers", "recompute_modules"},
                  "Offloading cannot be combined with recomputing.");
    }
    f.warnIf(a.hybrid && p.offloadLayers > 0, "hybrid-ignores-offload", {"offload_layers"},
             "Megatron's hybrid stack never offloads layers, so offload_layers does nothing.");
    f.warnIf(!p.canRecomputeLayers() && p.recomputeLayers > 0, "hybrid-ignores-recompute", {"recompute_layers"},
             "Megatron-Core 0.14's hybrid stack never recomputes whole layers, so recompute_layers does nothing.");
    if (modules.empty())
        return;
    f.errorIf(p.recomputeLayers > 0, "recompute-layers-with-modules", {"recompute_modules", "recompute_layers"},
              "Recompute either {} whole layers or a list of modules, not both.", p.recomputeLayers);
    const bool known =
        modules.isWithin({CoreAttention, MoeActivation, Norm, MlaUp, Module::Mlp, Module::Moe, SharedExperts});
    f.errorIf(!known, "recompute-module-unknown", {"recompute_modules"},
              "Only core_attn, moe_act, layernorm, mla_up_proj, mlp, moe and shared_experts can be recomputed.");
    f.errorIf(modules.has(MoeActivation) && (a.experts == 0 || !a.groupedGemm), "recompute-moe-act-needs-moe",
              {"recompute_modules"},
              "Recomputing moe_act needs experts that run as a grouped GEMM, and this model has none.");
    f.errorIf(modules.has(MlaUp) && !a.mla, "recompute-mla-needs-mla", {"recompute_modules"},
              "Recomputing mla_up_proj needs latent attention, and this model has none.");
    f.errorIf(p.precision == Precision::Fp8Delayed && (modules.has(MoeActivation) || modules.has(Norm)),
              "recompute-with-delayed-scaling", {"recompute_modules", "precision"},
              "moe_act and layernorm cannot be recomputed under FP8 delayed scaling.");
}

void checkGraphScope(const Plan& p, Findings& f) {
    using enum Module;
    const Architecture& a = p.architecture();
    const ModuleSet& scope = p.graphScope;
    if (p.target == Target::Nemo2) {
        f.errorIf(!scope.isWithin({FullIteration}) || p.graphImpl() != GraphImpl::Local, "cuda-graph-scope",
                  {"cuda_graph_scope", "cuda_graph_impl", "cuda_graphs", "target"},
                  "NeMo 2 records whole layers or the whole iteration, with Megatron's own recorder; parts of a layer "
                  "need Megatron-Bridge.");
        return;
    }
    const Findings::Keys keys{"cuda_graph_scope", "cuda_graphs"};
    if (f.errorIf(
            !scope.isWithin({FullIteration}) &&
                !scope.isWithin({Module::Attention, Module::Mlp, Module::Moe, MoeRouter, MoePreprocess, Module::Mamba}),
            "cuda-graph-scope", keys,
            "A graph scope is full_iteration alone, or any of attn, mlp, moe, moe_router, moe_preprocess and mamba."))
        return;
    f.errorIf(scope.has(FullIteration) && p.graphImpl() != GraphImpl::Local, "cuda-graph-scope",
              {"cuda_graph_impl", "cuda_graph_scope"}, "Only Megatron's own recorder can graph the whole iteration.");
    f.errorIf(!scope.has(FullIteration) && p.graphImpl() == GraphImpl::Local, "cuda-graph-scope",
              {"cuda_graph_impl", "cuda_graph_scope"},
              "Megatron-Bridge records layers with Transformer Engine; it uses its own recorder only for the whole "
              "iteration.");
    f.errorIf(scope.has(Module::Moe) && scope.has(MoeRouter), "cuda-graph-scope", keys,
              "The graph scope moe already includes moe_router; list one of them.");
    f.errorIf(scope.has(MoePreprocess) && !scope.has(MoeRouter), "cuda-graph-scope", keys,
              "The graph scope moe_preprocess needs moe_router.");
    f.errorIf(a.experts == 0 && (scope.has(Module::Moe) || scope.has(MoeRouter)), "cuda-graph-scope", keys,
              "The graph scope names MoE parts, but the model has no experts.");
    f.errorIf(a.experts > 0 && !p.model->has(Block::Mlp) && scope.has(Module::Mlp), "cuda-graph-scope", keys,
              "The graph scope names mlp, but every layer of the model is MoE.");
    f.errorIf(a.experts > 0 && scope.has(Module::Moe) && p.routing != Routing::TokenDrop, "cuda-graph-scope", keys,
              "Graphing a whole MoE layer needs the fixed shapes of token-drop routing.");
    const ModuleSet& redone = p.recomputeModules;
    const auto graphed = [&](Module part) { return scope.empty() || scope.has(part); };
    f.errorIf(redone.has(Module::Moe) && scope.has(MoeRouter) && p.graphImpl() == GraphImpl::TransformerEngine,
              "cuda-graphs-with-recompute", {"recompute_modules", "cuda_graph_scope"},
              "The moe module cannot be recomputed while its router is graphed.");
    f.errorIf((a.attentionDropout > 0 && redone.has(CoreAttention) && graphed(Module::Attention)) ||
                  (a.hiddenDropout > 0 && ((redone.has(Module::Mlp) && graphed(Module::Mlp)) ||
                                           (redone.has(Module::Moe) && graphed(Module::Moe)))),
              "cuda-graphs-with-recompute", {"recompute_modules", "cuda_graphs"},
              "A graphed module with dropout cannot be recomputed.");
}

void checkGraphs(const Plan& p, Findings& f) {
    const bool nemo = p.target == Target::Nemo2;
    const bool strict = nemo || !p.graphsWholeIteration();
    f.errorIf(strict && p.offloadLayers > 0, "cuda-graphs-with-offload", {"cuda_graphs", "offload_layers"},
              "These CUDA graphs cannot be combined with offloading {} layers.", p.offloadLayers);
    f.errorIf(strict && (p.recomputeLayers > 0 || (nemo && !p.recomputeModules.empty())), "cuda-graphs-with-recompute",
              {"cuda_graphs", "recompute_layers", "recompute_modules"},
              nemo ? "Megatron-Core 0.14 cannot combine CUDA graphs with recomputing."
                   : "Graphs of single layers cannot be combined with recomputing whole layers.");
    f.errorIf(nemo && p.fsdp, "fsdp-with-cuda-graphs", {"cuda_graphs", "fsdp"},
              "NeMo 2 cannot combine FSDP with CUDA graphs: a graph replays weights that FSDP has freed.");
    checkGraphScope(p, f);
}

void checkPrecision(const Plan& p, Findings& f) {
    const Gpu& gpu = *p.gpu;
    const Findings::Keys keys{"precision", "gpu"};
    const char* const rule = "precision-needs-gpu";
    if (f.errorIf(p.isFp8() && gpu.fp8Tflops == 0, rule, keys, "The {} has no FP8; that came with Hopper.", gpu.name) ||
        f.errorIf(p.precision == Precision::Nvfp4 && gpu.fp4Tflops == 0, rule, keys,
                  "The {} has no FP4; that came with Blackwell.", gpu.name))
        return;
    f.errorIf(p.precision == Precision::Fp8Mx && gpu.capability < 10, rule, keys,
              "MXFP8 needs a Blackwell GPU, which the {} is not.", gpu.name);
    const bool nemo = p.target == Target::Nemo2;
    f.errorIf(nemo && p.precision == Precision::Fp8Block && gpu.capability != 9, rule, keys,
              "NeMo 2's Transformer Engine runs subchannel FP8 only on Hopper, not on the {}.", gpu.name);
    f.errorIf(nemo && p.precision == Precision::Nvfp4, "precision-needs-target", {"target", "precision"},
              "NeMo 2 has no NVFP4 recipe; Megatron-Bridge has.");
    const Architecture& a = p.architecture();
    f.errorIf(p.fp8ActivationInput && !(a.gated && a.activation == Activation::Silu), "fp8-input-needs-swiglu",
              {"fp8_activation_input"}, "Only SwiGLU can keep its input in FP8.");
}

void checkDataParallel(const Plan& p, Findings& f) {
    f.errorIf(p.precisionAwareOptimizer && !p.shardsOptimizer(), "precision-aware-needs-distributed",
              {"distributed_optimizer", "precision_aware_optimizer"},
              "The precision-aware optimizer needs the distributed optimizer.");
    f.errorIf(p.adamMoments == Moments::Bf16 && !p.precisionAwareOptimizer, "moments-need-precision-aware",
              {"precision_aware_optimizer", "adam_moments"}, "BF16 Adam moments need the precision-aware optimizer.");
    f.errorIf(p.userBuffers && p.expandableSegments() && p.target == Target::Nemo2,
              "user-buffers-with-expandable-segments", {"expandable_segments", "user_buffers"},
              "Megatron-Core 0.14 cannot register user buffers in expandable segments.");
    f.errorIf(p.wgradDeferralLimit > 0 && p.pp > 1 && !p.gradientFusion(), "deferral-needs-fusion",
              {"wgrad_deferral_limit", "gradient_accumulation_fusion"},
              "Deferring the output layer's gradients needs fused gradient accumulation.");
    f.errorIf(p.fsdpDoubleBuffer && !p.fsdp, "double-buffer-needs-fsdp", {"fsdp_double_buffer", "fsdp"},
              "The double buffer is FSDP's, and FSDP is off.");
    if (!p.fsdp)
        return;
    f.errorIf(p.pp > 1, "fsdp-with-pp", {"fsdp", "pp"},
              "Megatron's FSDP lays its mesh over all GPUs, so it needs pp = 1, but pp is {}.", p.pp);
    f.errorIf(p.tpPpDpMapping && p.target == Target::Bridge, "fsdp-with-mapping", {"use_tp_pp_dp_mapping", "fsdp"},
              "Megatron-Bridge refuses FSDP with stages placed before replicas.");
}

void checkDispatch(const Plan& p, Findings& f) {
    const bool nemo = p.target == Target::Nemo2;

    f.errorIf(nemo && p.dispatcher == Dispatcher::HybridEp, "dispatcher-needs-target", {"moe_dispatcher", "target"},
              "Megatron-Core 0.14 has no HybridEP; Megatron-Bridge has.");
    f.errorIf(!nemo && p.dispatcher == Dispatcher::DeepEp && p.gpu->isRackScale(), "dispatcher-needs-gpu",
              {"moe_dispatcher"}, "Megatron-Bridge refuses DeepEP on the {}.", p.gpu->name);
    f.errorIf(p.dispatcher == Dispatcher::DeepEp && p.ep == 1 && p.etp() == 1, "dispatcher-needs-ep",
              {"moe_dispatcher", "ep"}, "DeepEP needs experts on more than one GPU, but ep x etp is 1.");
    f.errorIf(p.routing == Routing::TokenDrop &&
                  (p.dispatcher == Dispatcher::DeepEp || (nemo && p.dispatcher == Dispatcher::AllGather)),
              "token-drop-needs-alltoall", {"moe_dispatcher", "moe_routing"},
              "This dispatcher cannot pad experts to a fixed capacity, as token-drop does.");
    if (!p.a2aOverlap)
        return;
    const char* const rule = "a2a-overlap";
    f.errorIf(p.ep == 1, rule, {"moe_a2a_overlap", "ep"}, "There is no expert traffic to overlap at ep = 1.");
    f.errorIf(p.pp > 1 && p.vp == 1, rule, {"moe_a2a_overlap", "vp"},
              "Overlapping the dispatch at pp = {} needs vp above 1.", p.pp);
    f.errorIf(p.dispatcher == Dispatcher::AllGather, rule, {"moe_a2a_overlap", "moe_dispatcher"},
              "The allgather dispatcher cannot be overlapped.");
    f.errorIf(p.recomputeLayers > 0 || (!nemo && p.recomputeModules.has(Module::Moe)), rule,
              {"moe_a2a_overlap", "recompute_layers", "recompute_modules"},
              "The dispatch cannot be overlapped while it is recomputed.");
    f.errorIf(p.mtpLayers() > 1, rule, {"moe_a2a_overlap"},
              "The dispatch can be overlapped with one MTP layer at most, and the model has {}.", p.mtpLayers());
    f.errorIf(p.cudaGraphs && p.graphImpl() == GraphImpl::TransformerEngine &&
                  (p.graphScope.has(Module::Moe) || p.graphScope.has(Module::Mlp)),
              rule, {"moe_a2a_overlap", "cuda_graph_scope"},
              "The dispatch cannot be overlapped while mlp or moe is graphed.");
    // NeMo's GPT forward step takes no return_schedule_plan, which the overlapped schedule passes.
    f.errorIf(nemo, rule, {"moe_a2a_overlap", "target"},
              "NeMo 2's training step cannot run the overlapped schedule; Megatron-Bridge's can.");
}

} // namespace

void checkFeatures(const Plan& plan, Findings& findings) {
    checkRecompute(plan, findings);
    if (plan.cudaGraphs)
        checkGraphs(plan, findings);
    checkPrecision(plan, findings);
    checkDataParallel(plan, findings);
    checkTrainers(plan, findings);
    if (plan.architecture().experts > 0)
        checkDispatch(plan, findings);
    if (plan.givenPackedSequences.value_or(false) && plan.packedSequences())
        findings.errorIf(plan.microBatch > 1, "packing-needs-micro-batch-1", {"micro_batch", "packed_sequences"},
                         "Packed sequences need a micro batch of 1, but it is {}.", plan.microBatch);
}

} // namespace meshplan
