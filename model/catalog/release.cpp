#include "model/catalog/release.h"

#include "model/base/errors.h"
#include "model/base/files.h"

namespace meshplan {
namespace {

Hyperparameters readHyperparameters(const Json& stated) {
    return {.learningRate = stated.at("learning_rate"),
            .minLearningRate = stated.at("min_learning_rate"),
            .warmupSteps = stated.at("warmup_steps"),
            .weightDecay = stated.at("weight_decay"),
            .adamBeta1 = stated.at("adam_beta1"),
            .adamBeta2 = stated.at("adam_beta2"),
            .adamEps = stated.at("adam_eps"),
            .clipGrad = stated.at("clip_grad")};
}

/// An entry states only those hyperparameters in which it differs from the release's usual ones.
Recipes readRecipes(const Json& entry, Json hyperparameters) {
    hyperparameters.merge_patch(entry.value("hyperparameters", Json::object()));
    Recipes recipes{.familyFillsGaps = entry.value("family_fills_gaps", false)};
    for (size_t task = 0; task < taskNames.size(); ++task) {
        const std::string name(taskNames[task]);
        if (!entry.contains(name))
            continue;
        Recipe& recipe = recipes.byTask[task];
        recipe.module = entry.at("module");
        recipe.function = entry.at(name);
        recipe.borrowed = entry.value("borrowed", false);
        recipe.muon = entry.value("muon", false);
        recipe.trustedOwner = entry.value("trusted_owner", "");
        recipe.hyperparameters = readHyperparameters(hyperparameters.at(name));
        recipe.loraRank = entry.value("lora_rank", recipe.loraRank);
        recipe.loraAlpha = entry.value("lora_alpha", recipe.loraAlpha);
        recipe.loraTargets = entry.value("lora_targets", recipe.loraTargets);
        recipe.quirks = entry.value("quirks", recipe.quirks);
    }
    return recipes;
}

Release::Defaults readDefaults(const Json& stated) {
    return {.keptCheckpoints = stated.at("kept_checkpoints"),
            .hasBf16FsdpGradients = stated.at("bf16_fsdp_gradients"),
            .expandableSegmentsWithGraphs = stated.at("expandable_segments_with_graphs"),
            .alwaysSetsQueues = stated.at("always_sets_queues"),
            .alwaysUnregistersGraphs = stated.at("always_unregisters_graphs"),
            .iterationGraphAllocator = stated.at("iteration_graph_allocator")};
}

Release::Environment readEnvironment(const Json& stated) {
    const auto variables = [&](const char* occasion) { return Codec<TextMap>::decode(stated.at(occasion)); };
    return {.kernels = variables("kernels"),
            .logging = variables("logging"),
            .iterationGraph = variables("iteration_graph"),
            .expertIterationGraph = variables("expert_iteration_graph")};
}

/// A file may state only what differs from the release that it inherits from, as a JSON merge patch.
Json readReleaseFile(const std::string& target, const std::string& tag) {
    Json own = fromJsonText(resource(fmt::format("targets/{}/{}.json", target, tag)));
    if (!own.contains("inherits"))
        return own;
    Json whole = readReleaseFile(target, own.at("inherits"));
    whole.merge_patch(own);
    return whole;
}

Release readRelease(const std::string& target, const std::string& tag, size_t index) {
    const Json file = readReleaseFile(target, tag);
    Release release{.index = index,
                    .tag = tag,
                    .library = file.at("library"),
                    .core = file.at("core"),
                    .image = file.at("image"),
                    .can = readCapabilities(file.at("capabilities")),
                    .stashesTokensSince = file.value("stashes_tokens_since", ""),
                    .cannotBuild = file.at("cannot_build"),
                    .cannotImport = file.at("cannot_import"),
                    .defaults = readDefaults(file.at("defaults")),
                    .environment = readEnvironment(file.at("environment"))};
    release.versions = file.at("versions");
    release.quirks = file.value("quirks", release.quirks);
    for (const auto& [precision, function] : file.at("precision_recipes").items())
        release.precisionRecipes[precision] = function;
    release.rootObject = file.at("root_object");
    file.at("core_objects").get_to(release.coreObjects);
    file.at("attribute_keys").get_to(release.attributeKeys);
    file.at("attribute_owners").get_to(release.attributeOwners);
    file.at("learning_attributes").get_to(release.learningAttributes);
    for (const auto& [model, entry] : file.at("recipes").items())
        release.recipes[model] = readRecipes(entry, file.at("hyperparameters"));
    for (const auto& [family, entry] : file.at("family_recipes").items())
        release.familyRecipes[family] = readRecipes(entry, file.at("hyperparameters"));
    return release;
}

std::deque<Target> readTargets() {
    std::deque<Target> all;
    size_t releaseCount = 0;
    const Json list = fromJsonText(resource("targets/targets.json"));
    for (const auto& [id, entry] : list.items()) {
        Target& target = all.emplace_back(Target{.id = id, .name = entry.at("name")});
        for (const std::string& file : resourcesIn("targets/" + id))
            target.releases.push_back(readRelease(id, Path(file).stem().string(), releaseCount++));
        target.defaultRelease = &target.nearestRelease(plainText(entry.at("default_release")));
    }
    return all;
}

} // namespace

const Release& Target::nearestRelease(std::string_view release) const {
    const Release* nearest = &releases.front();
    for (const Release& known : releases)
        if (known.tag <= release) // YY.MM sorts as text
            nearest = &known;
    return *nearest;
}

const std::deque<Target>& targets() {
    static const std::deque<Target> all = readTargets();
    return all;
}

const Target& targetNamed(std::string_view id) {
    const auto found = std::ranges::find(targets(), id, &Target::id);
    if (found == targets().end())
        throw InputError("there is no target '{}'", id);
    return *found;
}

} // namespace meshplan
