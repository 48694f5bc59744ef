// The recipe that a Megatron-Bridge job starts from, and the model in it.
#include "model/targets/bridge/bridge.h"
#include "model/targets/mcore/architecture.h"

#include <fmt/format.h>

namespace meshplan::bridge {

void writeRecipe(PythonScript& py, const Resolved& plan) {
    const Recipe& recipe = plan.recipe();
    const Architecture& a = plan.architecture();
    py.call("cfg = ", py.use(recipe.module, recipe.function), {});
    const bool leavesModelOpen = recipe.quirks.value("leaves_model_open", false);
    if (leavesModelOpen) {
        if (plan.weights.areImported()) {
            py.call("source = ", py.use("megatron.bridge", "AutoBridge") + ".from_hf_pretrained",
                    {{"", pythonLiteral(a.hfId)}});
            py.line("cfg.model = source.to_megatron_provider(load_weights=False)");
        } else {
            py.call("cfg.model = ",
                    a.mla ? py.use("megatron.bridge.models.mla_provider", "MLAModelProvider")
                          : py.use("megatron.bridge.models.gpt_provider", "GPTModelProvider"),
                    {});
        }
    }
    py.line(
        "model = cfg.model\ncfg.env_vars = {}  # train.sbatch sets them for this plan; the recipe's are for its own");
    // A recipe reads its shape from its own repository, and notes that as the source of the weights.
    if (plan.weights.areImported() && !leavesModelOpen)
        py.line(fmt::format("model.hf_model_id, model.hf_model_revision = {}, None", pythonLiteral(a.hfId)));
    writeOwnRecipeBalancing(py, "model", plan);
}

} // namespace meshplan::bridge
