// The recipe that a Megatron-Bridge job starts from, and the model in it.
#include "model/targets/bridge/bridge.h"
#include "model/targets/mcore/architecture.h"

namespace meshplan::bridge {
namespace {

void writeProvider(PythonScript& script, const Architecture& architecture) {
    const std::string models = "megatron.bridge.models.";
    if (architecture.hybrid)
        script.call("cfg.model = ", script.use(models + "hybrid.hybrid_provider", "HybridModelProvider"),
                    {{"is_hybrid_model", "True"}});
    else if (architecture.mla)
        script.call("cfg.model = ", script.use(models + "mla_provider", "MLAModelProvider"), {});
    else
        script.call("cfg.model = ", script.use(models + "gpt_provider", "GPTModelProvider"), {});
}

} // namespace

void writeRecipe(PythonScript& script, const Resolved& plan) {
    const Recipe& recipe = plan.recipe();
    const Architecture& architecture = plan.architecture();
    script.call("cfg = ", script.use(recipe.module, recipe.function), {});
    const bool leavesModelOpen = recipe.quirks.value("leaves_model_open", false);
    if (leavesModelOpen) {
        if (plan.weights.areImported() && plan.task != Task::Pretrain) {
            script.call("source = ", script.use("megatron.bridge", "AutoBridge") + ".from_hf_pretrained",
                        {{"", pythonLiteral(plan.hubName())}});
            script.line("cfg.model = source.to_megatron_provider(load_weights=False)");
        } else {
            writeProvider(script, architecture);
        }
    }
    script.line(
        "model = cfg.model\ncfg.env_vars = {}  # train.sbatch sets them for this plan; the recipe's are for its own");
    // A recipe reads its shape from its own repository, and notes that as the source of the weights.
    if (plan.weights.areImported() && !leavesModelOpen)
        script.call("", script.use("checkpoints", "note_source"), {{"", "model"}, {"", pythonLiteral(plan.hubName())}});
    writeOwnRecipeBalancing(script, "model", plan);
}

} // namespace meshplan::bridge
