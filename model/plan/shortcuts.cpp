#include "model/plan/shortcuts.h"

#include "model/plan/fields.h"

namespace meshplan {

std::vector<Shortcut> shortcutsOf(const Resolved& plan) {
    const Plan& asked = plan.asked();
    std::vector<Shortcut> taken;
    if (plan.routing != Routing::Natural) {
        const bool dropsTokens = plan.routing == Routing::TokenDrop && plan.architecture().experts > 0;
        taken.push_back({"moe_routing",
                         {{"moe_routing", "natural"}},
                         dropsTokens ? "token-drop throws away your tokens that overflow an expert." : ""});
    }
    if (!plan.gradReduceInFp32)
        taken.push_back({"grad_reduce_in_fp32",
                         {{"grad_reduce_in_fp32", true}},
                         "Summing gradients in BF16 loses small updates in real training."});
    if (asked.adamMoments != Moments::Fp32) {
        const char* const harm =
            "Keeping Adam's moments in BF16 rounds the optimizer's state, which can change what the model learns.";
        taken.push_back({"adam_moments", {{"adam_moments", "fp32"}}, plan.optimizer.hasBf16Moments ? harm : ""});
    }
    // Graphs of whole MoE layers rest on the fixed shapes of dropped tokens.
    const bool namesExperts = asked.graphScope.empty() || asked.graphScope.has(Module::Moe);
    if (plan.graphs.spanIteration())
        taken.push_back({"cuda_graphs", withoutGraphs(), "Whole-iteration graphs turn off the NaN check."});
    else if (asked.cudaGraphs && namesExperts && plan.model->has(Block::Moe))
        taken.push_back({"cuda_graphs", withoutGraphs()});
    return taken;
}

Json withoutShortcuts(const Plan& plan) {
    Json changes = Json::object();
    for (const Shortcut& shortcut : shortcutsOf(resolve(plan)))
        changes.update(shortcut.undo);
    return changes;
}

} // namespace meshplan
