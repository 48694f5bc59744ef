#include "model/advise/recommend.h"

#include "model/advise/fixes.h"
#include "model/advise/targetchoice.h"
#include "model/base/errors.h"
#include "model/blocks/blocks.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "model/search/search.h"

#include <bit>

namespace meshplan {
namespace {

Json withoutPipeline() {
    Json changes = withoutSplit();
    changes.update({{"vp", 1}, {"wgrad_deferral_limit", 0}});
    return changes;
}

Plan layered(const Plan& base, const Json& values) {
    Plan plan = changed(base, values);
    Json following = plan.standsForTraining() ? withoutShortcuts(base) : Json::object();
    // What the preset derived from its own pipeline does not outlive it.
    if (plan.pp == 1 && base.pp > 1)
        following.update(withoutPipeline());
    else if (base.layout.isExplicit() &&
             (plan.pp * plan.vp != base.pp * base.vp || plan.architecture().layers != base.architecture().layers))
        following["pipeline_layout"] = "auto";
    if (plan.tp == 1)
        following["tp_comm_overlap"] = false;
    if (plan.fsdp && !base.fsdp)
        following["wgrad_deferral_limit"] = 0;
    if (resolve(plan).data.isPacked && plan.microBatch > 1)
        following["micro_batch"] = 1;
    following.update(values);
    return changed(base, following);
}

/// Takes out what the preset's target or GPU has and the wanted one lacks, without touching `values`.
Plan adapted(Plan plan, const Site& site, const Json& values) {
    for (int round = 0; round < 6; ++round) {
        const std::optional<Issue> error =
            firstError([&](Findings& findings) { checkFeatures(resolve(plan), findings); });
        if (!error)
            break;
        for (const Fix& fix : fixesFor(plan, site, findIssues(plan, site), *error)) {
            Json untouched = values;
            untouched.update(fix.set);
            if (untouched.size() == values.size() + fix.set.size()) { // they share no key
                plan = changed(plan, fix.set);
                break;
            }
        }
    }
    return plan;
}

/// The best layout that keeps `values`. Only if there is none do the GPU count and batch grow, where they were not
/// given.
std::optional<Plan> searched(Plan plan, const Site& site, const Json& values, const std::stop_token& stop) {
    SearchOptions options{.top = 1, .despiteObstacle = true, .stop = stop};
    for (const auto& [key, value] : values.items())
        options.pins.fix(key, value);
    for (int round = 0; round < 12 && !stop.stop_requested(); ++round) {
        // No measurement backs FSDP's memory, so a recommendation turns it on only when nothing else fits.
        if (!plan.fsdp && !values.contains("fsdp")) {
            SearchOptions cautious = options;
            cautious.pins.fix("fsdp", false);
            if (SearchResult result = search(plan, site, cautious);
                !result.best.empty() && result.best.front().fit == Fit::Yes)
                return std::move(result.best.front().plan);
        }
        if (SearchResult result = search(plan, site, options); !result.best.empty())
            return std::move(result.best.front().plan);
        if (plan.cudaGraphs && !values.contains("cuda_graphs"))
            plan = changed(plan, withoutGraphs());
        else if (!values.contains("global_batch") && plan.globalBatch() % plan.gpus() != 0)
            plan.givenGlobalBatch = int((plan.globalBatch() / plan.gpus() + 1) * plan.gpus());
        else if (!values.contains("gpus") && plan.gpus() <= 8192)
            plan.givenGpus = 2 * plan.gpus();
        else
            break;
    }
    return std::nullopt;
}

Plan withoutPreset(const Plan& wanted) {
    const bool pretrain = wanted.task == Task::Pretrain;
    const bool routed = wanted.architecture().experts > 0;
    // A first guess at the GPUs that hold the weights, gradients and optimizer in about half of their memory.
    const double bytes = parameterCount(*wanted.model) * (wanted.task == Task::Lora ? 2 : 18);
    const auto nodes = std::bit_ceil(
        unsigned(std::min(1 + 1.5 * bytes / (wanted.gpu->memoryGib * gib) / wanted.gpusPerNode(), 1024.0)));
    return {.model = wanted.model,
            .task = wanted.task,
            .target = wanted.target,
            .gpu = wanted.gpu,
            .givenGpus = int(nodes) * wanted.gpusPerNode(),
            .givenSeqLen = std::min(wanted.architecture().seqLength, pretrain ? 8192 : 4096),
            .givenGlobalBatch = pretrain ? 512 : 32,
            .tpCommOverlap = !routed && wanted.task != Task::Lora};
}

bool startsAndFits(const Plan& plan, const Site& site) {
    const std::optional<Estimate> figures = estimate(plan, site);
    return countLayoutErrors(resolve(plan)) == 0 && figures && figures->fit != Fit::No;
}

bool choosesLayout(const Json& values) {
    return std::ranges::any_of(planTable().fields(), [&](const Field& field) {
        return field.role == Role::Layout && values.contains(field.key);
    });
}

std::string describeShortcutsLeftOut(const Plan& preset, const Plan& plan, const Json& values) {
    Json changes = withoutShortcuts(preset);
    for (const auto& entry : values.items())
        changes.erase(entry.key());
    if (!plan.standsForTraining() || changes.empty())
        return "";
    return fmt::format(" Real training takes none of its benchmark shortcuts: {}.", describeChanges(changes));
}

/// The keys that carry over when another preset or a recommendation replaces the layout.
Json intentOf(const Plan& plan) {
    Json intent = Json::object();
    const Json saved = savedForm(plan);
    for (const Field& field : planTable().fields()) {
        if (field.role == Role::Layout || field.role == Role::Setup)
            continue;
        // On own data an absent key counts too, or the preset would fill it.
        if (!plan.isBenchmark() || (field.role != Role::Tuned && saved.contains(field.key)))
            intent[std::string(field.key)] = field.get(&plan);
    }
    if (plan.isBenchmark())
        return intent;
    // These would follow the new layout.
    intent.update({{"seq_len", plan.seqLen()}, {"global_batch", plan.globalBatch()}});
    if (plan.fineTunesText())
        intent["packed_sequences"] = resolve(plan).data.isPacked;
    return intent;
}

/// Finishes a recommendation that replaces `before`: its note names whatever else than the layout has changed.
Recommendation replacing(const Plan& before, Recommendation found) {
    Plan unstated = found.plan;
    unstated.givenPackedSequences = before.givenPackedSequences;
    if (resolve(unstated).data.isPacked == resolve(found.plan).data.isPacked)
        found.plan = unstated;
    found.note = std::string(trimmed(describeChangesBeyondLayout(before, found.plan) + " " + found.note));
    return found;
}

} // namespace

Recommendation recommendInstead(const Plan& plan, const Site& site, const std::stop_token& stop) {
    Json values = intentOf(plan);
    for (const char* key : {"model", "task", "target", "gpu", "precision"})
        values[key] = planTable().get(plan, key);
    values["release"] = plan.release();
    if (!plan.recipe().exists()) {
        values.erase("target");
        values.erase("release");
    }
    if (plan.givenGpusPerNode)
        values["gpus_per_node"] = plan.gpusPerNode();
    values["gpus"] = plan.gpus();
    Recommendation same = recommend(values, site, stop);
    if (same.exact || startsAndFits(same.plan, site))
        return replacing(plan, same);
    values.erase("gpus");
    Recommendation more = recommend(values, site, stop);
    if (more.plan.gpus() != plan.gpus())
        more.note = fmt::format("Nothing fits on {}, so this takes {}. {}", counted(plan.gpus(), "GPU"),
                                more.plan.gpus(), more.note);
    return replacing(plan, more);
}

Plan applyPreset(const Preset& preset, const Json& values) {
    return layered(preset.plan(), values);
}

Recommendation switchToPreset(const Plan& plan, const Preset& preset) {
    Json kept = intentOf(plan);
    if (preset.task != plan.task) {
        for (const char* key : {"packed_sequences", "lora_rank", "lora_alpha", "lora_targets"})
            kept.erase(key);
        if (plan.isBenchmark()) // each task has its own stock data
            kept.erase("data");
    }
    if (preset.release != &plan.knownRelease() || !plan.givenRelease)
        kept.erase("release");
    return replacing(plan, {.plan = applyPreset(preset, kept), .preset = &preset, .exact = true, .note = preset.note});
}

Recommendation recommend(const Json& values, const Site& site, const std::stop_token& stop) {
    for (const char* key : {"model", "gpu"})
        if (!values.contains(key))
            throw InputError("give a plan file, or at least --model and --gpu");
    const Plan wanted = onBestRelease(changed({}, values), values);
    Json fixed = values;
    for (const char* key : {"task", "target", "release", "precision"})
        fixed[key] = planTable().get(wanted, key);

    Recommendation result{.preset = presets().nearest(wanted)};
    const Preset* preset = result.preset;
    result.exact = preset != nullptr && preset->model == wanted.model->id() &&
                   preset->release == &wanted.knownRelease() && preset->gpu == wanted.gpu->id &&
                   preset->precision == wanted.precision && preset->gpus == wanted.givenGpus.value_or(preset->gpus);
    result.plan = layered(preset != nullptr ? preset->plan() : withoutPreset(wanted), fixed);
    const std::string origin =
        preset != nullptr ? fmt::format("preset for {} on {} ({})", preset->model, preset->gpu, preset->label()) : "";
    // Without its shortcuts, or with the user's batch, a preset may no longer work. A layout that was asked for stays.
    const bool outgrown =
        result.exact && result.plan.standsForTraining() && !choosesLayout(values) && !startsAndFits(result.plan, site);
    const std::string shortcuts =
        preset != nullptr ? describeShortcutsLeftOut(preset->plan(), result.plan, values) : "";
    if (result.exact && !outgrown) {
        result.note = fmt::format("From the {}.{} {}", origin, shortcuts, preset->note);
        return result;
    }
    result.exact = false;
    if (!values.contains("tp_comm_overlap") && preset == nullptr)
        result.plan.tpCommOverlap = withoutPreset(wanted).tpCommOverlap;
    result.plan = adapted(result.plan, site, fixed);
    const std::optional<Plan> best = searched(result.plan, site, fixed, stop);
    if (best)
        result.plan = *best;
    if (result.plan.tp == 1 && !values.contains("tp_comm_overlap"))
        result.plan.tpCommOverlap = false;
    if (result.plan.pp == 1 && !values.contains("wgrad_deferral_limit"))
        result.plan.wgradDeferralLimit = 0;
    result.note =
        fmt::format("{} {}{}.{}", outgrown ? "The preset would not start or fit as it is." : "No preset matches.",
                    best ? "This is the best layout that the search found" : "No layout that keeps your values fits",
                    preset != nullptr ? fmt::format(", starting from the nearest {}", origin) : "", shortcuts);
    return result;
}

} // namespace meshplan
