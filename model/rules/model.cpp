// Whether the target can build the model, and where its weights come from.
#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkRecipe(const Resolved& plan, Findings& findings) {
    const std::string& limit = plan.support().buildLimit;
    if (findings.errorIf(!limit.empty(), "no-recipe", {"target", "model"}, "{} cannot build {}.",
                         plan.knownRelease().library, limit))
        return;
    findings.errorIf(!plan.recipe().exists(), "no-recipe", {"target", "task", "model"}, "{} has no {} recipe for {}.",
                     plan.knownRelease().library, taskNames[size_t(plan.task)], plan.model->name());
}

/// Whether the weights at hf_id are the model's, and the target can convert them.
void checkImport(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    const Strings& reshaped = plan.model->reshaped();
    const std::string& limit = plan.support().importLimit;
    const bool isOfModel = plan.hubName() == architecture.hfId; // the import step compares others with the model
    if (findings.errorIf(
            isOfModel && !reshaped.empty(), "weights-do-not-fit", {"initial_checkpoint", "model"},
            "The weights of {} do not fit this model, which differs in {}. Set hf_id or initial_checkpoint to "
            "weights of its own shape.",
            architecture.hfId, plainText(reshaped)) ||
        findings.errorIf(
            plan.initialCheckpoint.empty() && architecture.hfTokenizerOnly, "weights-do-not-fit",
            {"initial_checkpoint", "model"},
            "{} is only the model that this one came from. Set hf_id to the repository or folder with this "
            "model's own weights, with no hf_tokenizer_only, or set initial_checkpoint.",
            architecture.hfId) ||
        findings.errorIf(!limit.empty(), "weights-not-importable", {"target", "initial_checkpoint", "model"},
                         "{} cannot import the weights of {}: {}.", plan.knownRelease().library, plan.hubName(), limit))
        return;
    findings.noteIf(true, "weights", "{} starts from the weights of {}.",
                    plan.task == Task::Pretrain ? "Pre-training" : "Fine-tuning", plan.hubName());
    // Core's group_limited_topk against transformers' route_tokens_to_experts.
    const bool limitsGroups = architecture.experts > 0 && architecture.routerGroupTopK > 0 &&
                              architecture.routerGroupTopK < architecture.routerGroups;
    findings.warnIf(
        limitsGroups && architecture.topK / architecture.routerGroupTopK != 2, "router-differs", {},
        "Megatron ranks a group of experts by its best {}, and transformers by its best 2, so these weights will "
        "route some tokens differently.",
        architecture.topK / std::max(1, architecture.routerGroupTopK));
}

void checkWeights(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    const bool pretrain = plan.task == Task::Pretrain;
    const bool vision = architecture.visionLayers > 0;
    const bool needsWeights = plan.fineTunesText() && plan.initialCheckpoint.empty();
    const bool noWeights = findings.errorIf(
        needsWeights && architecture.hfId.empty(), "weights-needed", {"initial_checkpoint", "task", "model"},
        "Fine-tuning needs weights to start from. Give the model its Hugging Face name as "
        "hf_id, or set initial_checkpoint.");
    findings.errorIf(!noWeights && !vision && plan.data.tokenizer == Resolved::Data::Tokenizer::OfModel &&
                         plan.hubName().empty(),
                     "tokenizer-needed", {"tokenizer", "model"},
                     "This model has no Hugging Face name, so name a tokenizer for your data.");
    const bool namesRepository = plan.initialCheckpoint.starts_with(hubScheme);
    if (findings.errorIf(namesRepository && !matches(plan.initialRepository(), R"(\A(\w[\w.-]*/)?\w[\w.-]*\z)"), "path",
                         {"initial_checkpoint"}, "'{}' names no repository. Write hf://OWNER/NAME.",
                         plan.initialCheckpoint))
        return;
    findings.noteIf(!pretrain && !plan.initialCheckpoint.empty() && !namesRepository, "weights",
                    "Fine-tuning starts from the weights in {}.", plan.initialCheckpoint);
    findings.noteIf(pretrain && plan.initialCheckpoint.empty() && !plan.isBenchmark() && !architecture.hfId.empty(),
                    "weights",
                    "Pre-training starts from random weights. To continue from the published ones, set "
                    "initial_checkpoint to {}{}.",
                    architecture.hfId.starts_with('/') ? "" : hubScheme, architecture.hfId);
    if (!namesRepository && (pretrain || !plan.initialCheckpoint.empty() || architecture.hfId.empty()))
        return;
    const bool hasNoClass = plan.model->base().empty() && architecture.family.empty();
    if (findings.errorIf(
            hasNoClass && !plan.can().importWithoutFamily, "weights-needed", {"target", "initial_checkpoint", "model"},
            "{} imports weights by model class: give the model a family or a base, or set initial_checkpoint.",
            plan.target->name))
        return;
    const bool fromRandom = !plan.weights.areImported();
    findings.noteIf(fromRandom, "weights", "This benchmark starts from random weights.");
    if (!fromRandom)
        checkImport(plan, findings);
}

/// Settings that start, and train something other than what was probably meant.
void checkTraining(const Resolved& plan, Findings& findings) {
    const Architecture architecture = withFamilyValues(plan.architecture());
    const bool hasLoss = architecture.balancing != Balancing::None && architecture.auxLossCoefficient > 0;
    findings.warnIf(
        architecture.experts > 0 && plan.task == Task::Pretrain && !hasLoss && architecture.expertBias == false,
        "no-load-balancing", {},
        "Nothing balances the experts' load, so a few may take all tokens. Give the model a moe_aux_loss_coeff "
        "and a moe_router_load_balancing_type.");
    const int before = architecture.window.empty() ? 0 : architecture.window.front();
    findings.warnIf(before > 0 && before % 64 == 0 && !architecture.family.empty(), "window-too-wide", {},
                    "window_size [{0}, 0] shows a token {1} tokens, with itself. A sliding_window of {0} is [{2}, 0].",
                    before, before + 1, before - 1);
    constexpr int untunedTokens = 8192;
    findings.warnIf(
        architecture.family == "llama4" && plan.seqLen() > untunedTokens, "no-temperature-tuning", {},
        "Beyond {} tokens transformers scales Llama 4's queries (attn_temperature_tuning), and NeMo does not.",
        untunedTokens);
}

} // namespace

void checkModel(const Resolved& plan, Findings& findings) {
    checkRecipe(plan, findings);
    if (!plan.recipe().exists())
        return;
    checkWeights(plan, findings);
    if (findings.wantsAdvice() && !plan.isBenchmark())
        checkTraining(plan, findings);
}

} // namespace meshplan
