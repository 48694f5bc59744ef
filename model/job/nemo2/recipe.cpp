// The recipe that a NeMo 2 job starts from, and the model in it.
#include "model/job/nemo2/nemo2.h"

namespace meshplan::nemo2 {

void writeRecipe(PythonScript& py, const Plan& plan) {
    const Recipe& recipe = plan.recipe();
    const Architecture& a = plan.architecture();
    const bool vision = a.visionLayers > 0;
    PythonScript::Arguments arguments{{"num_nodes", pythonLiteral(plan.nodes())},
                                      {"num_gpus_per_node", pythonLiteral(plan.ranksPerNode())}};
    if (plan.task == Task::Sft && recipe.module.ends_with("nemotron4_340b")) // it asserts 12 nodes for its own layout
        arguments = {{"num_nodes", "12"}};
    if (plan.task != Task::Pretrain && !recipe.module.ends_with("neva_llama3_8b"))
        arguments.emplace_back("peft_scheme", pythonLiteral(plan.task == Task::Lora ? "lora" : "none"));
    if (recipe.performanceMode)
        arguments.emplace_back("performance_mode", "True");
    py.call("recipe = ", py.use(recipe.module, recipe.function), arguments);
    if (recipe.borrowed && !a.hybrid && !a.mla &&
        (a.family == "llama" || (a.family.empty() && plan.model->base().empty()))) {
        const std::string llm = py.use("nemo.collections", "llm");
        if (a.ropeScaling > 0)
            py.call("recipe.model.config = ", "run.Config",
                    {{"", llm + ".Llama31Config8B"}, {"scale_factor", pythonLiteral(a.ropeScaling)}});
        else if (a.family == "llama")
            py.call("recipe.model.config = ", "run.Config", {{"", llm + ".Llama3Config8B"}});
        else
            py.call("recipe.model = ", "run.Config",
                    {{"", llm + ".GPTModel"}, {"config", "run.Config(llm.GPTConfig)"}});
    }
    if (recipe.module.ends_with("neva_llama3_8b")) // its language model is otherwise a default that cannot be reached
        py.call("recipe.model.config.language_transformer_config = ", "run.Config",
                {{"", py.use("nemo.collections", "llm") + ".Llama3Config8B"}});
    py.line("trainer = recipe.trainer\nstrategy = trainer.strategy");
    py.line(vision ? "config = recipe.model.config.language_transformer_config" : "config = recipe.model.config");
    py.line("\n# The recipe's own callbacks would overrule the plan; those that it needs are added "
            "below.\ntrainer.callbacks = []\n\n");
    py.line("def add_callback(kind, **settings):\n    trainer.callbacks.append(run.Config(kind, **settings))\n");
}

} // namespace meshplan::nemo2
