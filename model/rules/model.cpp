// Whether the target can build the model, and where its weights come from.
#include "model/rules/rules.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

const char* libraryName(Target target) {
    return target == Target::Bridge ? "Megatron-Bridge 0.6" : "NeMo 2.5";
}

void checkRecipe(const Plan& p, Findings& f) {
    const std::string& limit = p.model->buildLimit(p.target);
    if (f.errorIf(!limit.empty(), "no-recipe", {"target", "model"}, "{} cannot build {}.", libraryName(p.target),
                  limit))
        return;
    f.errorIf(p.recipe().module.empty(), "no-recipe", {"target", "task", "model"}, "{} has no {} recipe for {}.",
              libraryName(p.target), taskNames[size_t(p.task)], p.model->name());
}

/// Whether the weights at hf_id are the model's, and the target can convert them.
void checkImport(const Plan& p, Findings& f) {
    const Architecture& a = p.architecture();
    const Strings& reshaped = p.model->reshaped();
    const std::string& limit = p.model->importLimit(p.target);
    if (f.errorIf(!reshaped.empty(), "weights-do-not-fit", {"initial_checkpoint", "model"},
                  "The weights of {} do not fit this model, which differs in {}. Set hf_id or initial_checkpoint to "
                  "weights of its own shape.",
                  a.hfId, fmt::join(reshaped, ", ")) ||
        f.errorIf(a.hfTokenizerOnly, "weights-do-not-fit", {"initial_checkpoint", "model"},
                  "{} is only the model that this one came from. Set hf_id to the repository or folder with this "
                  "model's own weights, with no hf_tokenizer_only, or set initial_checkpoint.",
                  a.hfId) ||
        f.errorIf(!limit.empty(), "weights-not-importable", {"target", "initial_checkpoint", "model"},
                  "{} cannot import the weights of {}: {}.", libraryName(p.target), a.hfId, limit))
        return;
    f.noteIf(true, "weights", "Fine-tuning starts from the weights of {}.", a.hfId);
    // Core's group_limited_topk against transformers' route_tokens_to_experts.
    const bool limitsGroups = a.experts > 0 && a.routerGroupTopK > 0 && a.routerGroupTopK < a.routerGroups;
    f.warnIf(limitsGroups && a.topK / a.routerGroupTopK != 2, "router-differs", {},
             "Megatron ranks a group of experts by its best {}, and transformers by its best 2, so these weights will "
             "route some tokens differently.",
             a.topK / std::max(1, a.routerGroupTopK));
}

void checkWeights(const Plan& p, Findings& f) {
    const Architecture& a = p.architecture();
    const bool pretrain = p.task == Task::Pretrain;
    const bool vision = a.visionLayers > 0;
    const bool needsWeights = p.fineTunesText() && p.initialCheckpoint.empty();
    const bool noWeights =
        f.errorIf(needsWeights && a.hfId.empty(), "weights-needed", {"initial_checkpoint", "task", "model"},
                  "Fine-tuning needs weights to start from. Give the model its Hugging Face name as "
                  "hf_id, or set initial_checkpoint.");
    f.errorIf(!noWeights && !vision && p.tokenizer() == "model" && a.hfId.empty(), "tokenizer-needed",
              {"tokenizer", "model"}, "This model has no Hugging Face name, so name a tokenizer for your data.");
    f.noteIf(!pretrain && !p.initialCheckpoint.empty(), "weights", "Fine-tuning starts from the weights in {}.",
             p.initialCheckpoint);
    if (pretrain || !p.initialCheckpoint.empty() || a.hfId.empty())
        return;
    const bool nemo = p.target == Target::Nemo2;
    if (f.errorIf(nemo && p.model->base().empty() && a.family.empty(), "weights-needed",
                  {"target", "initial_checkpoint", "model"},
                  "NeMo imports weights by model class: give the model a family or a base, or set initial_checkpoint."))
        return;
    const bool fromRandom = !p.importsWeights();
    f.noteIf(fromRandom, "weights", "This benchmark starts from random weights.");
    if (!fromRandom)
        checkImport(p, f);
}

/// Settings that start, and train something other than what was probably meant.
void checkTraining(const Plan& p, Findings& f) {
    const Architecture a = withFamilyValues(p.architecture());
    const bool hasLoss = a.balancing != Balancing::None && a.auxLossCoefficient > 0;
    f.warnIf(a.experts > 0 && p.task == Task::Pretrain && !hasLoss && a.expertBias == false, "no-load-balancing", {},
             "Nothing balances the experts' load, so a few may take all tokens. Give the model a moe_aux_loss_coeff "
             "and a moe_router_load_balancing_type.");
    const int before = a.window.empty() ? 0 : a.window.front();
    f.warnIf(before > 0 && before % 64 == 0 && !a.family.empty(), "window-too-wide", {},
             "window_size [{0}, 0] shows a token {1} tokens, with itself. A sliding_window of {0} is [{2}, 0].", before,
             before + 1, before - 1);
    constexpr int untunedTokens = 8192;
    f.warnIf(a.family == "llama4" && p.seqLen() > untunedTokens, "no-temperature-tuning", {},
             "Beyond {} tokens transformers scales Llama 4's queries (attn_temperature_tuning), and NeMo does not.",
             untunedTokens);
}

} // namespace

void checkModel(const Plan& plan, Findings& findings) {
    checkRecipe(plan, findings);
    if (plan.recipe().module.empty())
        return;
    checkWeights(plan, findings);
    if (findings.wantsAdvice() && !plan.isBenchmark())
        checkTraining(plan, findings);
}

} // namespace meshplan
