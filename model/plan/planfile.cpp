#include "model/plan/planfile.h"

#include "model/base/errors.h"
#include "model/catalog/catalog.h"
#include "model/catalog/huggingface.h"

namespace meshplan {
namespace {

/// An override is written into Python as an attribute, so its name must be nothing more than that.
void checkOverrides(const Plan& plan) {
    for (const auto& [attribute, value] : plan.overrides) {
        constexpr std::string_view keywords =
            R"((\A|\.)(and|as|assert|async|await|break|class|continue|def|del|elif|else|except|False|finally|for|from|global|if|import|in|is|lambda|None|nonlocal|not|or|pass|raise|return|True|try|while|with|yield)(\.|\[|\z))";
        if (!matches(attribute, R"(\A[A-Za-z][A-Za-z0-9_]*(\.[A-Za-z][A-Za-z0-9_]*|\[(0|[1-9][0-9]{0,3})\])*\z)") ||
            matches(attribute, keywords))
            throw InputError("overrides: '{}' is not an attribute path such as optim.config.clip_grad", attribute);
        const std::string whole = attribute + " " + (value.is_structured() ? toJsonText(value) : "");
        if (matches(whole, "(?i)remote_code|_target_|_factory|env_vars|weights_only\\b.*load"))
            throw InputError("overrides: '{}' could make the job run other code; put it in the profile's recipe_lines",
                             attribute);
        if (matches(whole, R"((?i)api_key|password|secret|(\b|hf_|auth_|access_)token\b)"))
            throw InputError("overrides: '{}' is a secret; keep it in the cluster's secrets file", attribute);
    }
}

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

void refuseSecrets(const Json& value) {
    for (const auto& [key, item] : value.items())
        if (!item.is_number() && !item.is_boolean() &&
            matches(toJsonText(item), R"(\b(hf_[A-Za-z0-9]{30,}|wandb_v1_\w{30,}|nvapi-[\w-]{30,}))"))
            throw InputError("{}: this looks like an access token; keep it in the cluster's secrets file", key);
}

Plan parsePlan(const Document& document, const Path& folder) {
    if (!document.value.is_object())
        throw InputError("a plan is a map of the form 'key: value'");
    if (isHuggingFaceConfig(document.value))
        throw InputError("this is a Hugging Face config, not a plan; use it as model: {{hf_config: PATH}}");
    requireKnownVersion(document);
    refuseSecrets(document.value);
    Plan plan;
    Document rest = document;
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
    checkOverrides(plan);
    return plan;
}

Plan readPlan(const Path& path, const Json& fallback) {
    Document document = readYamlMap(path);
    for (const char* key : {"model", "gpu"})
        if (!document.value.contains(key) && fallback.contains(key))
            document.value[key] = fallback[key];
    return within(path == "-" ? "standard input" : path.string(),
                  [&] { return parsePlan(document, path.parent_path()); });
}

Plan changed(Plan plan, const Json& changes) {
    refuseSecrets(changes);
    for (const auto& [key, value] : changes.items())
        planTable().set(plan, key, value);
    checkOverrides(plan);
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
