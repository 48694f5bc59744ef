// CUDA graphs: Megatron's transformer_config.py, Bridge's training/config.py, and what tests/gpu finds to fail.
#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkScopeAndImpl(const Resolved& plan, Findings& findings) {
    const ModuleSet& scope = plan.asked().graphScope;
    const bool isLocal = plan.graphs.impl == GraphImpl::Local;
    const bool hasExperts = plan.architecture().experts > 0;
    const Findings::Keys keys{"cuda_graph_scope", "cuda_graphs"};
    findings.errorIf(plan.graphs.spanIteration() && !isLocal, "cuda-graph-scope",
                     {"cuda_graph_impl", "cuda_graph_scope"},
                     "Only the local cuda_graph_impl, Megatron's own, can graph the whole iteration.");
    findings.errorIf(
        !plan.graphs.spanIteration() && isLocal, "cuda-graph-scope", {"cuda_graph_impl", "cuda_graph_scope"},
        "{} graphs layers with Transformer Engine; the local cuda_graph_impl is only for the whole iteration.",
        plan.target->name);
    findings.errorIf(scope.has(Module::Moe) && scope.has(Module::MoeRouter), "cuda-graph-scope", keys,
                     "The graph scope moe already includes moe_router; list one of them.");
    findings.errorIf(scope.has(Module::MoePreprocess) && !scope.has(Module::MoeRouter), "cuda-graph-scope", keys,
                     "The graph scope moe_preprocess needs moe_router.");
    findings.errorIf(!hasExperts && (scope.has(Module::Moe) || scope.has(Module::MoeRouter)), "cuda-graph-scope", keys,
                     "The graph scope names MoE parts, but the model has no experts.");
    findings.errorIf(hasExperts && !plan.model->has(Block::Mlp) && scope.has(Module::Mlp), "cuda-graph-scope", keys,
                     "The graph scope names mlp, but every layer of the model is MoE.");
    findings.errorIf(hasExperts && scope.has(Module::Moe) && plan.routing != Routing::TokenDrop, "cuda-graph-scope",
                     keys, "Graphing a whole MoE layer needs the fixed shapes of token-drop routing.");
    findings.errorIf(plan.overlap.dispatch && !isLocal && (scope.has(Module::Mlp) || scope.has(Module::Moe)),
                     "cuda-graph-scope", {"cuda_graph_scope", "moe_a2a_overlap"},
                     "The graph scopes mlp and moe cannot be combined with overlapping the dispatch.");
}

void checkRecomputedParts(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    const ModuleSet& scope = plan.asked().graphScope;
    const ModuleSet& recomputed = plan.recomputeModules;
    findings.errorIf(recomputed.has(Module::Moe) && scope.has(Module::MoeRouter) &&
                         plan.graphs.impl == GraphImpl::TransformerEngine,
                     "cuda-graphs-with-recompute", {"recompute_modules", "cuda_graph_scope"},
                     "The moe module cannot be recomputed while its router is graphed.");
    const auto isBoth = [&](Module recomputedPart, Module graphedPart) {
        return recomputed.has(recomputedPart) && (scope.empty() || scope.has(graphedPart));
    };
    const bool inAttention = architecture.attentionDropout > 0 && isBoth(Module::CoreAttention, Module::Attention);
    const bool inFeedForward =
        architecture.hiddenDropout > 0 && (isBoth(Module::Mlp, Module::Mlp) || isBoth(Module::Moe, Module::Moe));
    findings.errorIf(inAttention || inFeedForward, "cuda-graphs-with-recompute", {"recompute_modules", "cuda_graphs"},
                     "A graphed module with dropout cannot be recomputed.");
}

void checkScope(const Resolved& plan, Findings& findings) {
    const ModuleSet& scope = plan.asked().graphScope;
    const bool namesParts = !scope.isWithin({Module::FullIteration});
    if (!plan.can().graphPartsOfLayers) {
        findings.errorIf(namesParts || plan.graphs.impl != GraphImpl::Local, "cuda-graph-scope",
                         {"cuda_graph_scope", "cuda_graph_impl", "cuda_graphs", "target"},
                         "{} graphs whole layers or the whole iteration, with the local cuda_graph_impl. It cannot "
                         "graph parts of a layer{}.",
                         plan.target->name, WhoCan{&Capabilities::graphPartsOfLayers});
        return;
    }
    if (findings.errorIf(
            namesParts && !scope.isWithin(graphableParts), "cuda-graph-scope", {"cuda_graph_scope", "cuda_graphs"},
            "A graph scope is full_iteration alone, or any of attn, mlp, moe, moe_router, moe_preprocess and mamba."))
        return;
    checkScopeAndImpl(plan, findings);
    checkRecomputedParts(plan, findings);
}

void checkMemorySavers(const Resolved& plan, Findings& findings) {
    const Capabilities& can = plan.can();
    const Findings::Keys keys{"cuda_graphs", "recompute_layers", "recompute_modules"};
    const bool mayDropLayers = can.graphWithRecompute && plan.graphs.spanIteration();
    findings.errorIf(plan.offloadLayers > 0 && !mayDropLayers, "cuda-graphs-with-offload",
                     {"cuda_graphs", "offload_layers"},
                     "These CUDA graphs cannot be combined with offloading {} layers.", plan.offloadLayers);
    if (can.graphWithRecompute)
        findings.errorIf(plan.recomputeLayers > 0 && !mayDropLayers, "cuda-graphs-with-recompute", keys,
                         "Graphs of single layers cannot be combined with recomputing whole layers.");
    else
        findings.errorIf(plan.recomputeLayers > 0 || !plan.recomputeModules.empty(), "cuda-graphs-with-recompute", keys,
                         "{} cannot combine CUDA graphs with recomputing.", plan.knownRelease().core);
}

void checkGraphsUnderFsdp(const Resolved& plan, Findings& findings) {
    const Findings::Keys keys{"cuda_graphs", "fsdp"};
    if (findings.errorIf(!plan.can().graphWithFsdp, "fsdp-with-cuda-graphs", keys,
                         "{} cannot combine FSDP with CUDA graphs: a graph replays weights that FSDP has freed.",
                         plan.target->name))
        return;
    if (findings.errorIf(!plan.graphs.spanIteration(), "fsdp-with-cuda-graphs", keys,
                         "Transformer Engine cannot graph layers that FSDP gathers; only a graph of the whole "
                         "iteration works with FSDP."))
        return;
    findings.errorIf(plan.model->has(Block::Moe) && !plan.hasDroplessExperts(), "fsdp-with-cuda-graphs", keys,
                     "A whole iteration with dropped tokens cannot be graphed under FSDP.");
}

void checkIterationGraph(const Resolved& plan, Findings& findings) {
    const Findings::Keys keys{"cuda_graphs", "cuda_graph_scope"};
    if (findings.errorIf(plan.data.hasExamples, "iteration-graph-with-examples", keys,
                         "A step on fine-tuning examples depends on their lengths, so one graph cannot replay it."))
        return;
    const bool validates = !plan.isBenchmark() && plan.evalBatches != 0;
    findings.errorIf(validates && !plan.can().graphValidation, "iteration-graph-with-validation", keys,
                     "{} fails when it records the graph of a whole validation step.", plan.target->name);
    findings.errorIf(
        plan.hasDroplessExperts() && !plan.graphs.stashesTokens, "cuda-graphs-need-fixed-shapes",
        {"cuda_graphs", "moe_dispatcher", "cuda_graph_scope"},
        "One graph for the whole iteration needs MoE layers of a fixed shape, which takes token-drop routing{}.",
        plan.can().stashTokens ? " or HybridEP" : "");
}

} // namespace

void checkGraphs(const Resolved& plan, Findings& findings) {
    checkMemorySavers(plan, findings);
    if (plan.fsdp)
        checkGraphsUnderFsdp(plan, findings);
    checkScope(plan, findings);
    const bool graphsAttention = !plan.graphs.spanIteration() && plan.graphs.hold(Module::Attention);
    findings.errorIf(graphsAttention && plan.data.isPacked && !plan.can().graphPackedAttention,
                     "cuda-graphs-with-packing", {"cuda_graph_scope", "cuda_graphs"},
                     "{} cannot graph attention over packed sequences; the scope mlp works.", plan.target->name);
    findings.warnIf(plan.graphs.skipsExperts, "cuda-graphs-with-dropless", {"cuda_graphs"},
                    "MoE layers change shape from step to step unless tokens are dropped, so the job {}.",
                    plan.graphs.areOn() ? "graphs only " + plainText(plan.graphs.scope.names())
                                        : "runs without graphs");
    if (plan.graphs.spanIteration())
        checkIterationGraph(plan, findings);
}

} // namespace meshplan
