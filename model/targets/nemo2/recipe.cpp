// The recipe that a NeMo 2 job starts from, and the model in it.
#include "model/targets/mcore/architecture.h"
#include "model/targets/nemo2/nemo2.h"

namespace meshplan::nemo2 {
namespace {

/// Llama 3.1's rotary scaling as NeMo's arguments. Its class and its function name the factor differently.
PythonScript::Arguments scalingArguments(const Architecture& architecture, std::string first, std::string factorName) {
    const auto literal = [&](const char* key) {
        return pythonLiteral(architectureTable().effective(architecture, key));
    };
    return {{"", std::move(first)},
            {std::move(factorName), literal("rope_scaling_factor")},
            {"low_freq_factor", literal("low_freq_factor")},
            {"high_freq_factor", literal("high_freq_factor")},
            {"old_context_len", literal("original_max_position_embeddings")}};
}

/// Only Llama31Config scales the rotary frequencies. Llama4Config has a field for it, which nothing reads.
void writeRotaryScaling(PythonScript& py, const Architecture& architecture) {
    const std::string llm = py.use("nemo.collections", "llm");
    py.line("\n\ndef with_scaled_rotary(*args, configure=" + llm + ".GPTConfig.configure_model, **kwargs):");
    py.line(R"(    """NeMo's class for this model would leave the rotary frequencies unscaled.""")");
    py.line("    built = configure(*args, **kwargs)\n    rotary = built.rotary_pos_emb");
    py.call("    rotary.inv_freq = ", py.use("nemo.collections.llm.gpt.model.llama", "apply_rope_scaling"),
            scalingArguments(architecture, "rotary.inv_freq", "factor"));
    py.line("    return built\n\n\n" + llm + ".GPTConfig.configure_model = with_scaled_rotary");
}

/// The model's class decides which importer converts its weights, and its config's class how positions are scaled.
void writeModelClass(PythonScript& py, const Resolved& plan) {
    const Architecture& a = plan.architecture();
    const Recipe& recipe = plan.recipe();
    if (!recipe.quirks.value("llama3_class", false)) {
        if (a.usesLlama3Scaling())
            writeRotaryScaling(py, a);
        return;
    }
    if (!recipe.borrowed)
        return;
    const std::string llm = py.use("nemo.collections", "llm");
    if (a.usesLlama3Scaling())
        py.call("recipe.model.config = ", "run.Config", scalingArguments(a, llm + ".Llama31Config8B", "scale_factor"));
    else if (a.family.empty() && plan.model->base().empty())
        py.call("recipe.model = ", "run.Config", {{"", llm + ".GPTModel"}, {"config", "run.Config(llm.GPTConfig)"}});
    else
        py.call("recipe.model.config = ", "run.Config", {{"", llm + ".Llama3Config8B"}});
}

} // namespace

void writeRecipe(PythonScript& py, const Resolved& plan) {
    const Recipe& recipe = plan.recipe();
    const Architecture& a = plan.architecture();
    const Json& quirks = recipe.quirks;
    const bool vision = a.visionLayers > 0;
    PythonScript::Arguments arguments{{"num_nodes", pythonLiteral(plan.nodes())},
                                      {"num_gpus_per_node", pythonLiteral(plan.ranksPerNode())}};
    if (plan.task == Task::Sft && quirks.contains("sft_nodes")) // it asserts that many for its own layout
        arguments = {{"num_nodes", pythonLiteral(quirks["sft_nodes"])}};
    if (plan.task != Task::Pretrain && quirks.value("takes_peft_scheme", true))
        arguments.emplace_back("peft_scheme", pythonLiteral(plan.task == Task::Lora ? "lora" : "none"));
    if (std::ranges::count(quirks.value("performance_mode", Strings()), taskNames[size_t(plan.task)]) > 0)
        arguments.emplace_back("performance_mode", "True");
    py.call("recipe = ", py.use(recipe.module, recipe.function), arguments);
    writeModelClass(py, plan);
    if (quirks.contains("language_config")) // its language model is otherwise a default that cannot be reached
        py.call("recipe.model.config.language_transformer_config = ", "run.Config",
                {{"", py.use("nemo.collections", "llm") + "." + plainText(quirks["language_config"])}});
    py.line("trainer = recipe.trainer\nstrategy = trainer.strategy");
    py.line(vision ? "config = recipe.model.config.language_transformer_config" : "config = recipe.model.config");
    if (quirks.value("full_layer_spec", false)) // that specification is in a module that NeMo 2.5.3 no longer has
        py.set("config.use_transformer_engine_full_layer_spec", false);
    writeOwnRecipeBalancing(py, "config", plan);
    py.line("\n# The recipe's own callbacks would overrule the plan; those that it needs are added "
            "below.\ntrainer.callbacks = []\n\n");
    py.line("def add_callback(kind, **settings):\n    trainer.callbacks.append(run.Config(kind, **settings))\n");
}

} // namespace meshplan::nemo2
