// Settings that the libraries' own checks accept, but that fail, or train something else, once the job runs.
// tests/gpu finds them.
#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkFsdpCheckpoints(const Plan& plan, Findings& findings) {
    const bool hasStart = !plan.initialCheckpoint.empty();
    if (plan.target == Target::Bridge) {
        findings.errorIf(plan.task == Task::Lora || (plan.task == Task::Sft && !hasStart), "fsdp-with-weights",
                         {"fsdp"}, "FSDP cannot load the weights that fine-tuning starts from.");
        return;
    }
    if (findings.errorIf(!plan.isBenchmark(), "fsdp-without-checkpoints", {"fsdp", "target"},
                         "NeMo 2.5.0 cannot save checkpoints under FSDP, so it can use FSDP only in a benchmark."))
        return;
    findings.errorIf(hasStart || (plan.fineTunesText() && plan.data() != "mock"), "fsdp-with-weights", {"fsdp"},
                     "NeMo 2 cannot load a checkpoint or imported weights under FSDP.");
}

void checkGraphedShapes(const Plan& plan, Findings& findings) {
    const bool bridge = plan.target == Target::Bridge;
    const bool graphsAttention = plan.graphScope.empty() || plan.graphScope.has(Module::Attention);
    findings.errorIf(bridge && graphsAttention && plan.packedSequences(), "cuda-graphs-with-packing",
                     {"cuda_graph_scope", "cuda_graphs"},
                     "Megatron-Bridge cannot graph attention over packed sequences; the scope mlp works.");
    const bool hasFixedShapes =
        plan.routing == Routing::TokenDrop || (bridge && plan.dispatcher == Dispatcher::HybridEp);
    findings.errorIf(plan.graphsWholeIteration() && plan.model->has(Moe) && !hasFixedShapes,
                     "cuda-graphs-need-fixed-shapes", {"cuda_graphs", "moe_dispatcher", "cuda_graph_scope"},
                     "One graph for the whole iteration needs MoE layers of a fixed shape, which takes token-drop "
                     "routing, or HybridEP in Megatron-Bridge.");
}

} // namespace

void checkTrainers(const Plan& plan, Findings& findings) {
    if (plan.fsdp)
        checkFsdpCheckpoints(plan, findings);
    if (plan.cudaGraphs)
        checkGraphedShapes(plan, findings);
    findings.errorIf(plan.target == Target::Nemo2 && plan.cp > 1 && plan.fineTunesText() && plan.packedSequences(),
                     "packing-with-cp", {"cp", "target", "packed_sequences"},
                     "NeMo 2 cannot split packed sequences over cp = {} GPUs; Megatron-Bridge can.", plan.cp);
}

} // namespace meshplan
