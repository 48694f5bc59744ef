#include "model/plan/planfile.h"

#include "model/base/errors.h"
#include "model/base/secrets.h"
#include "model/catalog/catalog.h"
#include "model/catalog/huggingface.h"
#include "model/plan/formatone.h"
#include "model/plan/overrides.h"

namespace meshplan {
namespace {

template <typename Keep>
Json form(const Plan& plan, bool inForce, Keep keep) {
    Json value = {{"version", plan.version}};
    for (const Field& field : planTable().fields()) {
        Json item = inForce && field.effective ? field.effective(&plan) : field.get(&plan);
        if (!item.is_null() && keep(field, item))
            value[std::string(field.key)] = std::move(item);
    }
    return value;
}

} // namespace

Plan parsePlan(const YamlDocument& document, const Path& folder) {
    if (!document.value.is_object())
        throw InputError("a plan is a map of the form 'key: value'");
    if (isHuggingFaceConfig(document.value))
        throw InputError("this is a Hugging Face config, not a plan; use it as model: {{hf_config: PATH}}");
    requireKnownVersion(document, planFormat);
    refuseSecrets(document.value);
    Plan plan;
    YamlDocument rest = document;
    rest.value.erase("model");
    planTable().read(plan, rest);
    for (const char* key : {"checkpoint_dir", "index_dir", "initial_checkpoint"}) // for the rules to refuse
        if (const auto source = document.sources.find(key); source != document.sources.end() && source->second.isTilde)
            planTable().set(plan, key, "~");
    for (const char* key : {"model", "gpu"})
        if (plainText(document.value.value(key, Json())).empty())
            throw InputError("a plan needs the key '{}'", key);
    const auto source = document.sources.find("model");
    within(source == document.sources.end() ? "model" : fmt::format("line {}: model", source->second.line),
           [&] { plan.model = catalog().readModel({document.value["model"], document.sources}, "model.", folder); });
    requireHarmlessOverrides(plan);
    if (plan.version == 1)
        plan = migratedFromFormatOne(std::move(plan), document.value);
    // meshplan states the version in all that it stores. Such a plan may be older than the keys that its overrides
    // touch.
    const bool wasStored = document.value.contains("version");
    return wasStored ? withOverridesAsKeys(std::move(plan)) : plan;
}

Plan readPlan(const Path& path, const Json& fallback) {
    YamlDocument document = readYamlMap(path);
    for (const char* key : {"model", "gpu"})
        if (!document.value.contains(key) && fallback.contains(key))
            document.value[key] = fallback[key];
    return within(path == "-" ? "standard input" : path.string(),
                  [&] { return parsePlan(document, path.parent_path()); });
}

Plan changed(Plan plan, const Json& changes) {
    refuseSecrets(changes);
    const bool namedKnownRelease = plan.givenRelease && plan.hasKnownRelease();
    for (const auto& [key, value] : changes.items())
        planTable().set(plan, key, value);
    if (plan.version == 1) // named among the changes, so what is absent now takes its old meaning
        plan = migratedFromFormatOne(plan, planTable().changes(plan));
    // A release belongs to its target, so it does not follow the plan to one that lacks it.
    if (namedKnownRelease && !plan.hasKnownRelease() && !changes.contains("release"))
        plan.givenRelease = plan.target->releases.back().tag;
    requireHarmlessOverrides(plan);
    return plan;
}

Json savedForm(const Plan& plan) {
    return form(plan, false, [&](const Field& field, const Json& value) {
        return value != planTable().defaultOf(field) || (field.traits.isMain && appliesTo(field, plan));
    });
}

Json statedForm(const Plan& plan) {
    return form(plan, false, [](const Field&, const Json&) { return true; });
}

Json completeForm(const Plan& plan) {
    return form(plan, true, [&](const Field& field, const Json&) {
        return !field.traits.needsLora || appliesTo(field, plan) || !field.get(&plan).is_null();
    });
}

std::string planText(const Plan& plan) {
    return toYamlText(savedForm(plan));
}

void writePlan(const Path& path, const Plan& plan) {
    writeYamlFile(path, planText(plan));
}

} // namespace meshplan
