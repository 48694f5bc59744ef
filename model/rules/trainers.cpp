// Settings that the libraries' own checks accept, but that fail, or train something else, once the job runs.
// tests/gpu finds them.
#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkFsdp(const Plan& plan, Findings& findings) {
    const bool hasStart = !plan.initialCheckpoint.empty();
    if (plan.target == Target::Bridge) {
        findings.errorIf(plan.task == Task::Lora || (plan.task == Task::Sft && !hasStart), "fsdp-with-weights",
                         {"fsdp"}, "FSDP cannot load the weights that fine-tuning starts from.");
        return;
    }
    findings.errorIf(plan.precisionAwareOptimizer, "fsdp-with-precision-aware", {"fsdp", "precision_aware_optimizer"},
                     "The precision-aware optimizer crashes under Megatron-Core 0.14's FSDP.");
    if (findings.errorIf(!plan.isBenchmark(), "fsdp-without-checkpoints", {"fsdp", "target"},
                         "NeMo 2.5.0 cannot save checkpoints under FSDP, so it can use FSDP only in a benchmark."))
        return;
    findings.errorIf(hasStart || plan.importsWeights(), "fsdp-with-weights", {"fsdp"},
                     "NeMo 2 cannot load a checkpoint or imported weights under FSDP.");
}

void checkRecording(const Plan& plan, Findings& findings) {
    const bool bridge = plan.target == Target::Bridge;
    const bool graphsAttention = plan.graphScope.empty() || plan.graphScope.has(Module::Attention);
    findings.errorIf(bridge && graphsAttention && plan.packedSequences(), "cuda-graphs-with-packing",
                     {"cuda_graph_scope", "cuda_graphs"},
                     "Megatron-Bridge cannot graph attention over packed sequences; the scope mlp works.");
    const bool wholeIteration = plan.graphsWholeIteration();
    findings.errorIf(bridge && plan.fsdp && !wholeIteration, "fsdp-with-cuda-graphs", {"cuda_graphs", "fsdp"},
                     "Transformer Engine cannot graph layers that FSDP gathers; only a graph of the whole iteration "
                     "works with FSDP.");
    const bool isDropless = plan.model->has(Moe) && plan.routing != Routing::TokenDrop;
    findings.warnIf(plan.wantsGraphsOfDroplessLayers(), "cuda-graphs-with-dropless", {"cuda_graphs"},
                    "MoE layers change shape from step to step unless tokens are dropped, so {}.",
                    bridge ? "the job graphs everything but the experts and their router"
                           : "NeMo 2 cannot graph them, and the job runs without graphs");
    if (!wholeIteration)
        return;
    if (findings.errorIf(plan.fineTunesText() && plan.data() != "mock", "iteration-graph-with-examples",
                         {"cuda_graphs", "cuda_graph_scope"},
                         "A step on fine-tuning examples depends on their lengths, so one graph cannot replay it."))
        return;
    findings.errorIf(bridge && !plan.isBenchmark() && plan.evalBatches != 0, "iteration-graph-with-validation",
                     {"cuda_graphs", "cuda_graph_scope"},
                     "Megatron-Bridge fails when it records the graph of a whole validation step.");
    const bool stashesTokens = bridge && plan.dispatcher == Dispatcher::HybridEp;
    findings.errorIf(bridge && plan.fsdp && plan.model->has(Moe) && !isDropless, "fsdp-with-cuda-graphs",
                     {"cuda_graphs", "fsdp"}, "A whole iteration with dropped tokens cannot be graphed under FSDP.");
    findings.errorIf(isDropless && !stashesTokens, "cuda-graphs-need-fixed-shapes",
                     {"cuda_graphs", "moe_dispatcher", "cuda_graph_scope"},
                     "One graph for the whole iteration needs MoE layers of a fixed shape, which takes token-drop "
                     "routing, or HybridEP in Megatron-Bridge.");
}

} // namespace

void checkTrainers(const Plan& plan, Findings& findings) {
    if (plan.fsdp)
        checkFsdp(plan, findings);
    if (plan.cudaGraphs)
        checkRecording(plan, findings);
    findings.errorIf(plan.precision == Precision::Fp8Delayed && plan.usesPrecisionAwareAdam() &&
                         plan.quantizedWeights() && !plan.fsdp,
                     "precision-aware-with-delayed-scaling",
                     {"quantized_weights", "precision_aware_optimizer", "precision"},
                     "Transformer Engine's precision-aware Adam cannot update FP8 weights that have delayed scales.");
    findings.errorIf(plan.quantizedWeights() && !plan.canResumeQuantizedWeights(), "quantized-experts-cannot-resume",
                     {"quantized_weights", "precision"},
                     "A checkpoint of FP8 expert weights with delayed scales cannot be loaded again.");
    findings.errorIf(plan.target == Target::Nemo2 && plan.cp > 1 && plan.fineTunesText() && plan.packedSequences(),
                     "packing-with-cp", {"cp", "target", "packed_sequences"},
                     "NeMo 2 cannot split packed sequences over cp = {} GPUs; Megatron-Bridge can.", plan.cp);
}

} // namespace meshplan
