// What the generated job needs: a recipe, data, a tokenizer, and settings that take effect.
#include "model/plan/blend.h"
#include "model/plan/overrides.h"
#include "model/plan/shortcuts.h"
#include "model/rules/release.h"
#include "model/rules/rules.h"

#include <fmt/ranges.h>

#include <set>

namespace meshplan {
namespace {

void checkBlend(const Strings& blend, const char* key, bool holdsPrefixes, Findings& findings) {
    const long weights = countWeights(blend);
    bool paired = blend.size() == size_t(2 * weights);
    for (size_t i = 0; paired && i < blend.size(); i += 2)
        paired = toNumber<double>(blend[i]).value_or(0) > 0;
    findings.errorIf(weights > 0 && !paired, "data-weights", {key},
                     "Give a positive weight before every path, or before none.");
    const auto file = std::ranges::find_if(blend, isIndexedFile);
    if (holdsPrefixes && file != blend.end())
        findings.errorIf(true, "data-prefix", {key},
                         "{} takes the prefix that a .bin and an .idx file share, so leave the ending off '{}'.", key,
                         *file);
    const auto joined =
        std::ranges::find_if(blend, [](const std::string& item) { return item.contains(" /") || item.contains(",/"); });
    if (joined != blend.end())
        findings.warnIf(true, "data-one-path", {key},
                        "'{}' is read as one path. If it is several, write them as a list.", *joined);
}

void checkData(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    const bool pretrain = plan.task == Task::Pretrain;
    const bool vision = architecture.visionLayers > 0;

    findings.errorIf(pretrain && plan.data.kind == DataKind::Squad, "data-for-task", {"data", "task"},
                     "SQuAD is for fine-tuning; pre-train on mock data or your own.");
    findings.errorIf(plan.fineTunesText() && plan.data.kind == DataKind::Mock && !plan.can().fineTuneOnMockData,
                     "data-for-task", {"data", "task"}, "{} fine-tunes on squad or your own data, not on mock data.",
                     plan.target->name);
    findings.errorIf(
        vision && !plan.isBenchmark(), "data-for-task", {"data"},
        "meshplan writes vision-language jobs only on mock data; set your own data module in the profile's "
        "recipe_lines.");
    findings.errorIf(!pretrain && plan.givenData.size() > 1, "data-for-task", {"data"},
                     "Fine-tuning reads one file or folder, but data lists {} entries.", plan.givenData.size());
    checkBlend(plan.givenData, "data", pretrain, findings);
    checkBlend(plan.validationData, "validation_data", pretrain, findings);
    findings.errorIf(matches(plan.dataSplit, R"(\A0+,)"), "data-split", {"data_split"},
                     "The split {} leaves no data to train on; its first share must be above 0.", plan.dataSplit);
    findings.errorIf(plan.data.hasExamples && plan.data.tokenizer == Resolved::Data::Tokenizer::None,
                     "tokenizer-needed", {"tokenizer"}, "Fine-tuning data is text, so it needs a real tokenizer.");
    const bool hasRawText = pretrain && (std::ranges::any_of(plan.givenData, isFileOfRecords) ||
                                         std::ranges::any_of(plan.validationData, isFileOfRecords));
    findings.errorIf(hasRawText && !plan.isBenchmark() && plan.data.tokenizer == Resolved::Data::Tokenizer::None,
                     "tokenizer-needed", {"tokenizer"}, "Raw text needs a real tokenizer.");
    findings.warnIf(
        !plan.asked().givenPackedSequences && plan.microBatch > 1 && plan.data.packsByDefault, "packing-off",
        {"micro_batch", "packed_sequences"},
        "A micro batch of {} turns packing off, so each sequence holds one example, and a step trains on fewer "
        "tokens than estimated.",
        plan.microBatch);
}

void checkRealTraining(const Resolved& plan, Findings& findings) {
    findings.errorIf(
        plan.architecture().experts > 0 && plan.routing == Routing::ForcedBalance, "forced-balance-on-own-data",
        {"moe_routing"},
        "Forced balance replaces the router's choices with random ones, so the model would not learn your data.");
    for (const Shortcut& shortcut : shortcutsOf(plan))
        findings.warnIf(!shortcut.harm.empty(), "benchmark-shortcut", {shortcut.key}, "{}", shortcut.harm);
    findings.warnIf(plan.can().trainWithoutRecipe && plan.task == Task::Pretrain && !plan.learningRate,
                    "default-learning-rate", {"learning_rate"},
                    "{} has no recipes, so without a learning_rate every model peaks at 0.0003, whatever its size.",
                    plan.target->name);
    findings.warnIf(!plan.givenGlobalBatch, "default-batch", {"global_batch"},
                    "The plan gives no global_batch, so a step trains on {}, one microbatch for each replica, and that "
                    "changes with the layout.",
                    counted(plan.globalBatch(), "sample"));
    findings.errorIf(plan.targetLoss && plan.evalBatches == 0, "target-loss-needs-validation",
                     {"eval_batches", "target_loss"},
                     "A target loss needs validation, which eval_batches 0 turns off.");
}

void checkExport(const Resolved& plan, Findings& findings) {
    if (plan.weights.exportedAs == Export::None) {
        findings.noteIf(!plan.givenExport && plan.can().exportWeights, "no-export",
                        "The run ends without a Hugging Face model, because {}.", plan.exportObstacle());
        return;
    }
    if (findings.errorIf(!plan.exportObstacle().empty(), "export-impossible", {"export", "target", "fsdp"},
                         "The run cannot be exported, because {}.", plan.exportObstacle()))
        return;
    findings.errorIf(plan.weights.exportedAs == Export::Adapter && plan.task != Task::Lora, "export-needs-lora",
                     {"export"}, "Only LoRA trains an adapter that could be exported.");
}

void reportUnknownRelease(const Resolved& plan, Findings& findings) {
    Strings known;
    std::ranges::transform(plan.target->releases, std::back_inserter(known), &Release::tag);
    findings.errorIf(true, releaseRule, {"release", "target"},
                     "meshplan writes {} jobs for release {} and its patches, and such a job would refuse to run on "
                     "{}. Estimates and searches work for any release.",
                     plan.target->id, fmt::format("{}", fmt::join(known, " or ")), plan.release());
}

void checkRun(const Resolved& plan, Findings& findings) {
    findings.errorIf(plan.mlperf && (!plan.can().logMlperf || plan.task != Task::Pretrain), "mlperf-needs-nemo",
                     {"mlperf", "target", "task"}, "MLPerf logging is written for NeMo 2 pre-training only.");
    findings.errorIf(
        plan.nsys && plan.profileEnd < plan.profileStart, "profile-steps", {"profile_end_step", "profile_start_step"},
        "Profiling is to end at step {}, before it starts at step {}.", plan.profileEnd, plan.profileStart);
    if (!plan.hasKnownRelease())
        reportUnknownRelease(plan, findings);
    for (const std::string& entry : plan.unsettled)
        findings.warnIf(true, "unsettled", {"unsettled"}, "The import left this unsettled, so there is no job yet. {}",
                        entry);
    findings.errorIf(std::ranges::contains(plan.seeds, "0"), "seed-zero", {"seeds"},
                     "Megatron refuses the seed 0; seeds start at 1.");
    findings.errorIf(
        std::set(plan.seeds.begin(), plan.seeds.end()).size() < plan.seeds.size() || plan.seeds.size() > 32, "seeds",
        {"seeds"}, "Give up to 32 seeds, each once: two runs of one seed would share their checkpoints.");
}

void checkOverriddenFlag(const std::string& name, const Json& value, Findings& findings) {
    const char* const rule = "override-is-no-flag";
    if (findings.errorIf(name.find_first_of(".[") != std::string::npos, rule, {"overrides", "target"},
                         "This target's overrides are the names of flags, such as eod_mask_loss, and {} is none.",
                         name))
        return;
    // A second flag could ride along in a list.
    const bool isPlain = std::ranges::all_of(value, [&](const Json& item) {
        return item.is_number() || (item.is_string() && !(value.is_array() && plainText(item).starts_with('-')));
    });
    findings.errorIf(value != true && (!isPlain || value.empty() || value.is_object()), rule, {"overrides"},
                     "The flag {} needs true, a number, a text or a list of these. To turn a setting off, name the "
                     "flag that does so, such as no_rope_fusion: true.",
                     name);
}

void checkOverrides(const Resolved& plan, Findings& findings) {
    for (const auto& [attribute, value] : plan.overrides) {
        if (const char* key = keyGoverning(plan, attribute))
            findings.errorIf(true, overrideRule, {key, "overrides"},
                             "overrides sets {0}, which the plan's {1} governs, so the checks and estimates would be "
                             "for another job. "
                             "Set {1} instead. A value that it cannot say belongs in the profile's recipe_lines.",
                             attribute, key);
        if (plan.can().trainWithoutRecipe)
            checkOverriddenFlag(attribute, value, findings);
    }
}

void checkLoraTargets(const Resolved& plan, Findings& findings) {
    using enum Module;
    const Architecture& architecture = plan.architecture();
    const ModuleSet& targets = *plan.givenLoraTargets;
    const bool onlyOtherAttention =
        architecture.mla ? targets.isWithin({Qkv}) : targets.isWithin({QueryDown, QueryUp, KvDown, KvUp});
    const bool onlyAbsentMamba = !architecture.hybrid && targets.isWithin({MambaIn, MambaOut});
    findings.errorIf(
        targets.empty() || !targets.isWithin(adaptableLinears) || onlyOtherAttention || onlyAbsentMamba, "lora-targets",
        {"lora_targets"},
        "lora_targets must name linear layers that this model has, such as linear_proj; otherwise nothing would "
        "train.");
}

} // namespace

void checkJob(const Resolved& plan, Findings& findings) {
    checkModel(plan, findings);
    checkRun(plan, findings);
    checkLearning(plan, findings);
    checkOverrides(plan, findings);
    if (plan.task == Task::Lora && plan.givenLoraTargets)
        checkLoraTargets(plan, findings);
    if (plan.recipe().exists())
        checkData(plan, findings);
    if (!plan.isBenchmark()) {
        checkRealTraining(plan, findings);
        checkExport(plan, findings);
    }
    if (findings.wantsAdvice())
        reportUnused(plan, findings);
}

} // namespace meshplan
