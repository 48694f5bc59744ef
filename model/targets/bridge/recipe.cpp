// The recipe that a Megatron-Bridge job starts from, and the model in it.
#include "model/targets/bridge/bridge.h"
#include "model/targets/mcore/architecture.h"

#include <fmt/format.h>

namespace meshplan::bridge {

void writeRecipe(PythonScript& script, const Resolved& plan) {
    const Recipe& recipe = plan.recipe();
    const Architecture& architecture = plan.architecture();
    script.call("cfg = ", script.use(recipe.module, recipe.function), {});
    const bool leavesModelOpen = recipe.quirks.value("leaves_model_open", false);
    if (leavesModelOpen) {
        if (plan.weights.areImported()) {
            script.call("source = ", script.use("megatron.bridge", "AutoBridge") + ".from_hf_pretrained",
                        {{"", pythonLiteral(architecture.hfId)}});
            script.line("cfg.model = source.to_megatron_provider(load_weights=False)");
        } else {
            script.call("cfg.model = ",
                        architecture.mla ? script.use("megatron.bridge.models.mla_provider", "MLAModelProvider")
                                         : script.use("megatron.bridge.models.gpt_provider", "GPTModelProvider"),
                        {});
        }
    }
    script.line(
        "model = cfg.model\ncfg.env_vars = {}  # train.sbatch sets them for this plan; the recipe's are for its own");
    // A recipe reads its shape from its own repository, and notes that as the source of the weights.
    if (plan.weights.areImported() && !leavesModelOpen)
        script.line(
            fmt::format("model.hf_model_id, model.hf_model_revision = {}, None", pythonLiteral(architecture.hfId)));
    writeOwnRecipeBalancing(script, "model", plan);
}

} // namespace meshplan::bridge
