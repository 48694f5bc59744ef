// Whether the target can build the model, and where its weights come from.
#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkRecipe(const Plan& p, Findings& f) {
    const bool bridge = p.target == Target::Bridge;
    const Architecture& a = p.architecture();
    f.errorIf(p.recipe().module.empty(), "no-recipe", {"target", "task", "model"}, "{} has no {} recipe for {}.",
              bridge ? "Megatron-Bridge 0.6" : "NeMo 2.5", taskNames[size_t(p.task)], p.model->name());
    f.errorIf(
        !bridge && !p.recipe().module.empty() &&
            (a.softmax == Softmax::Learnable || a.expertLatent > 0 || (a.hybrid && (a.experts > 0 || a.mtpLayers > 0))),
        "no-recipe", {"target", "model"},
        "Megatron-Core 0.14 cannot build attention sinks, latent experts, or hybrids with experts or MTP.");
    f.errorIf(a.family != "llama4" && (a.attentionChunk > 0 || a.nopeInterval > 0), "no-recipe", {"model"},
              "Only a model of the family llama4 can have attention chunks or layers without positions.");
    f.errorIf(a.family != "gpt_oss" && (a.positions == Positions::Yarn || (a.windowSkip > 0 && !bridge)), "no-recipe",
              {"model"},
              "Only a model of the family gpt_oss can have YaRN positions, or in NeMo 2 alternating windows.");
}

void checkWeights(const Plan& p, Findings& f) {
    const Architecture& a = p.architecture();
    const bool pretrain = p.task == Task::Pretrain;
    const bool vision = a.visionLayers > 0;
    const std::string tokenizer = p.tokenizer();
    const bool noWeights = f.errorIf(p.fineTunesText() && a.hfId.empty() && p.initialCheckpoint.empty(),
                                     "weights-needed", {"initial_checkpoint", "task", "model"},
                                     "Fine-tuning needs weights to start from. Give the model its Hugging Face name as "
                                     "hf_id, or set initial_checkpoint.");
    f.errorIf(!noWeights && !vision && tokenizer == "model" && a.hfId.empty(), "tokenizer-needed",
              {"tokenizer", "model"}, "This model has no Hugging Face name, so name a tokenizer for your data.");
    f.errorIf(!pretrain && p.target == Target::Nemo2 && p.initialCheckpoint.empty() && !a.hfId.empty() &&
                  p.model->base().empty() && a.family.empty(),
              "weights-needed", {"target", "initial_checkpoint", "model"},
              "NeMo imports weights by model class: give the model a family or a base, or set initial_checkpoint.");
}

} // namespace

void checkModel(const Plan& plan, Findings& findings) {
    checkRecipe(plan, findings);
    if (!plan.recipe().module.empty())
        checkWeights(plan, findings);
}

} // namespace meshplan
