#include "app/cli/verbs.h"
#include "model/base/errors.h"
#include "model/catalog/catalog.h"
#include "model/plan/fields.h"
#include "model/targets/nemo2/flags.h"

namespace meshplan::cli {
namespace {

std::string valuesOf(const Field& field) {
    if (field.kind == Kind::Integer && field.high < std::numeric_limits<int>::max())
        return fmt::format("{} to {}{}", grouped(field.low), grouped(field.high),
                           field.choices.empty() ? "" : fmt::format(", `{}`", fmt::join(field.choices, "`, `")));
    if (!field.choices.empty())
        return fmt::format("{}`{}`{}", field.kind == Kind::List ? "list: " : "", fmt::join(field.choices, "`, `"),
                           field.kind == Kind::Choice ? "" : ", ...");
    constexpr std::array names{"true, false", "whole number", "number", "", "text", "list", "map", "map", "see right"};
    return names[size_t(field.kind)];
}

std::string markdown(const FieldList& table, std::string_view heading) {
    std::string text;
    std::string_view group;
    for (const Field& field : table.fields()) {
        if (std::exchange(group, field.group) != field.group)
            text +=
                fmt::format("\n{} {}\n\n| Key | Values | When absent | Meaning |\n|---|---|---|---|\n", heading, group);
        const Json& fallback = table.defaultOf(field);
        std::string absent(field.absent);
        if (absent.empty() && !fallback.empty() && !plainText(fallback).empty())
            absent = "`" + plainText(fallback) + "`";
        text += fmt::format("| `{}` | {} | {} | {} |\n", field.key, valuesOf(field), absent,
                            replaced(replaced(std::string(field.help), "|", "\\|"), "*", "\\*"));
    }
    return text;
}

Json schemaOf(const FieldList& table) {
    Json properties;
    for (const Field& field : table.fields()) {
        Json& entry = properties[std::string(field.key)] = {{"title", field.label}, {"description", field.help}};
        constexpr std::array types{"boolean", "integer", "number", "string", "string", "array", "object", "object", ""};
        if (field.kind != Kind::Any)
            entry["type"] = field.kind == Kind::List ? Json{"array", "string", "integer", "null"}
                                                     : Json{types[size_t(field.kind)], "null"};
        if (field.kind == Kind::Integer || field.kind == Kind::Real)
            entry.update({{"minimum", field.low}, {"maximum", field.high}});
        if (field.kind == Kind::Choice) {
            entry["enum"] = field.choices;
            entry["enum"].push_back(nullptr);
        } else if (field.kind == Kind::Integer && !field.choices.empty()) {
            entry["type"].push_back("string");
            entry["pattern"] = fmt::format("^({})$", fmt::join(field.choices, "|"));
        } else if (!field.choices.empty()) {
            Json& item = field.kind == Kind::List ? entry["items"] : entry;
            item["examples"] = field.choices;
        }
        if (!table.defaultOf(field).is_null())
            entry["default"] = table.defaultOf(field);
    }
    return {{"type", "object"}, {"additionalProperties", false}, {"properties", properties}};
}

Json planSchema() {
    Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"},
                   {"title", "A meshplan plan"},
                   {"required", {"model", "gpu"}}};
    schema.update(schemaOf(planTable()));
    Json named = {{"type", "string"}};
    for (const ModelPtr& model : catalog().models())
        named["examples"].push_back(model->id());
    Json custom = schemaOf(architectureTable());
    custom["properties"].update(
        {{"base", named}, {"hf_config", {{"type", "string"}}}, {"hf_ignore", {{"type", {"array", "string"}}}}});
    schema["properties"]["model"]["anyOf"] = {named, custom};
    Json namedGpu = {{"type", "string"}};
    for (const GpuPtr& gpu : catalog().gpus())
        namedGpu["examples"].push_back(gpu->id);
    Json customGpu = schemaOf(gpuTable());
    customGpu["properties"]["id"] = {{"type", "string"}};
    schema["properties"]["gpu"]["anyOf"] = {namedGpu, customGpu};
    return schema;
}

/// A line for each verb and each flag with fixed values: the word, then what can follow it.
std::string completions() {
    std::string keys;
    std::string text;
    for (const Field& field : planTable().fields()) {
        const std::string flag = "--" + replaced(std::string(field.key), "_", "-");
        keys += " " + flag;
        std::vector<std::string_view> values = field.choices;
        if (field.key == "model")
            std::ranges::transform(catalog().models(), std::back_inserter(values),
                                   [](const ModelPtr& model) -> std::string_view { return model->id(); });
        if (field.key == "gpu")
            std::ranges::transform(catalog().gpus(), std::back_inserter(values), &Gpu::id);
        text += values.empty() ? "" : fmt::format("{} {}\n", flag, fmt::join(values, " "));
    }
    text += "--cluster";
    for (const Path& file : namedProfiles())
        text += " " + file.stem().string();
    std::string names = "\nmeshplan-cli";
    for (const Verb& verb : verbs()) {
        names += fmt::format(" {}", verb.name);
        text += fmt::format("\n{}{}", verb.name, verb.takesKeys ? keys : "");
        for (const Option& option : verb.options)
            text += fmt::format(" --{}", option.name);
    }
    return text + names + "\n";
}

} // namespace

void runReference(const Arguments& arguments, Output& out) {
    const std::string& topic = operand(arguments, "TOPIC: schema, plan, profile, nemo or completion");
    if (topic == "schema")
        out.line("{}", toJsonText(planSchema(), 1));
    else if (topic == "plan")
        out.line("# Plan keys\n\nMade by `meshplan-cli reference plan`. [Plans](plans.md) explains the file.\n{}\n## "
                 "Keys of a `model` map\n{}",
                 markdown(planTable(), "##"), trimmed(markdown(architectureTable(), "###")));
    else if (topic == "profile")
        out.line("# Profile keys\n\nMade by `meshplan-cli reference profile`. [Clusters](clusters.md) explains the "
                 "file.\n\n{}",
                 trimmed(markdown(profileTable(), "##")));
    else if (topic == "nemo")
        out.text = nemo2::Flags::reference();
    else if (topic == "completion")
        out.text = completions();
    else
        throw InputError("there is no reference on '{}'; the topics are schema, plan, profile, nemo and completion",
                         topic);
}

} // namespace meshplan::cli
