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
void writeRotaryScaling(PythonScript& script, const Architecture& architecture) {
    const std::string llm = script.use("nemo.collections", "llm");
    script.line("\n\ndef with_scaled_rotary(*args, configure=" + llm + ".GPTConfig.configure_model, **kwargs):");
    script.line(R"(    """NeMo's class for this model would leave the rotary frequencies unscaled.""")");
    script.line("    built = configure(*args, **kwargs)\n    rotary = built.rotary_pos_emb");
    script.call("    rotary.inv_freq = ", script.use("nemo.collections.llm.gpt.model.llama", "apply_rope_scaling"),
                scalingArguments(architecture, "rotary.inv_freq", "factor"));
    script.line("    return built\n\n\n" + llm + ".GPTConfig.configure_model = with_scaled_rotary");
}

/// The model's class decides which importer converts its weights, and its config's class how positions are scaled.
void writeModelClass(PythonScript& script, const Resolved& plan) {
    const Architecture& architecture = plan.architecture();
    const Recipe& recipe = plan.recipe();
    if (!recipe.quirks.value("llama3_class", false)) {
        if (architecture.usesLlama3Scaling())
            writeRotaryScaling(script, architecture);
        return;
    }
    if (!recipe.borrowed)
        return;
    const std::string llm = script.use("nemo.collections", "llm");
    if (architecture.usesLlama3Scaling())
        script.call("recipe.model.config = ", "run.Config",
                    scalingArguments(architecture, llm + ".Llama31Config8B", "scale_factor"));
    else if (architecture.family.empty() && plan.model->base().empty())
        script.call("recipe.model = ", "run.Config",
                    {{"", llm + ".GPTModel"}, {"config", "run.Config(llm.GPTConfig)"}});
    else
        script.call("recipe.model.config = ", "run.Config", {{"", llm + ".Llama3Config8B"}});
}

} // namespace

void writeRecipe(PythonScript& script, const Resolved& plan) {
    const Recipe& recipe = plan.recipe();
    const Architecture& architecture = plan.architecture();
    const Json& quirks = recipe.quirks;
    const bool vision = architecture.visionLayers > 0;
    PythonScript::Arguments arguments{{"num_nodes", pythonLiteral(plan.nodes())},
                                      {"num_gpus_per_node", pythonLiteral(plan.ranksPerNode())}};
    if (plan.task == Task::Sft && quirks.contains("sft_nodes")) // it asserts that many for its own layout
        arguments = {{"num_nodes", pythonLiteral(quirks["sft_nodes"])}};
    if (plan.task != Task::Pretrain && quirks.value("takes_peft_scheme", true))
        arguments.emplace_back("peft_scheme", pythonLiteral(plan.task == Task::Lora ? "lora" : "none"));
    if (std::ranges::contains(quirks.value("performance_mode", Strings()), taskNames[size_t(plan.task)]))
        arguments.emplace_back("performance_mode", "True");
    script.call("recipe = ", script.use(recipe.module, recipe.function), arguments);
    writeModelClass(script, plan);
    if (quirks.contains("language_config")) // its language model is otherwise a default that cannot be reached
        script.call("recipe.model.config.language_transformer_config = ", "run.Config",
                    {{"", script.use("nemo.collections", "llm") + "." + plainText(quirks["language_config"])}});
    script.line("trainer = recipe.trainer\nstrategy = trainer.strategy");
    script.line(vision ? "config = recipe.model.config.language_transformer_config" : "config = recipe.model.config");
    if (quirks.value("full_layer_spec", false)) // that specification is in a module that NeMo 2.5.3 no longer has
        script.set("config.use_transformer_engine_full_layer_spec", false);
    writeOwnRecipeBalancing(script, "config", plan);
    script.line("\n# The recipe's own callbacks would overrule the plan; those that it needs are added "
                "below.\ntrainer.callbacks = []\n\n");
    script.line("def add_callback(kind, **settings):\n    trainer.callbacks.append(run.Config(kind, **settings))\n");
}

} // namespace meshplan::nemo2
