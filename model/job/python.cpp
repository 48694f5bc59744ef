#include "model/job/python.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

constexpr size_t lineLength = 110;

/// The standard library, other packages, and the job's own files.
int importGroup(const std::string& module) {
    if (module == "pathlib" || module == "functools")
        return 0;
    static const std::set<std::string> own{"adapters", "callbacks", "checkpoints", "data",     "inputs",  "exporting",
                                           "index",    "job",       "launch",      "mlperf",   "packing", "pretrained",
                                           "rawtext",  "saving",    "start",       "stopping", "train"};
    return own.contains(module) ? 2 : 1;
}

std::string bracketed(std::string_view head, const Strings& items, std::string_view tail) {
    std::string text = fmt::format("{}{}{}", head, fmt::join(items, ", "), tail);
    if (text.size() <= lineLength || items.empty())
        return text;
    const std::string indent(head.find_first_not_of(' '), ' ');
    return fmt::format("{}\n{}    {},\n{}{}", head, indent, fmt::join(items, ",\n    " + indent), indent, tail);
}

} // namespace

std::string pythonLiteral(const Json& value) {
    if (value.is_null())
        return "None";
    if (value.is_boolean())
        return value.get<bool>() ? "True" : "False";
    if (value.is_primitive()) // JSON's escapes are all Python's too
        return toJsonText(value);
    Strings items;
    for (const auto& [key, item] : value.items())
        items.push_back((value.is_object() ? pythonLiteral(key) + ": " : "") + pythonLiteral(item));
    return value.is_object() ? fmt::format("{{{}}}", fmt::join(items, ", "))
                             : fmt::format("[{}]", fmt::join(items, ", "));
}

Json noneIf(int value, int off) {
    return value == off ? Json() : Json(value);
}

std::string PythonScript::use(const std::string& module, const std::string& name) {
    m_names[module].insert(name);
    return name;
}

void PythonScript::useModule(const std::string& module) {
    m_modules.insert(module);
}

void PythonScript::section(std::string_view comment) {
    m_body += fmt::format("\n# {}\n", comment);
}

void PythonScript::line(std::string_view code) {
    m_body += fmt::format("{}\n", code);
}

void PythonScript::set(std::string_view target, const Json& value) {
    if (!value.is_array() || value.empty() || !value.front().is_string())
        return line(fmt::format("{} = {}", target, pythonLiteral(value)));
    Strings items;
    std::ranges::transform(value, std::back_inserter(items), pythonLiteral);
    line(bracketed(fmt::format("{} = [", target), items, "]"));
}

void PythonScript::call(std::string_view prefix, std::string_view function, const Arguments& arguments,
                        std::string_view suffix) {
    Strings items;
    for (const auto& [name, code] : arguments)
        items.push_back(name.empty() ? code : fmt::format("{}={}", name, code));
    line(bracketed(fmt::format("{}{}(", prefix, function), items, fmt::format("){}", suffix)));
}

std::string PythonScript::text() const {
    std::array<std::string, 3> groups;
    for (const std::string& module : m_modules)
        groups[importGroup(module)] += fmt::format("import {}\n", module);
    for (const auto& [module, names] : m_names) {
        const std::string plain = fmt::format("from {} import {}", module, fmt::join(names, ", "));
        groups[importGroup(module)] += (plain.size() <= lineLength ? plain
                                                                   : bracketed(fmt::format("from {} import (", module),
                                                                               {names.begin(), names.end()}, ")")) +
                                       "\n";
    }
    std::string text = fmt::format("\"\"\"{}\"\"\"\n", m_summary);
    for (const std::string& group : groups)
        text += group.empty() ? "" : "\n" + group;
    return text + (m_body.starts_with('\n') ? "" : "\n") + m_body;
}

} // namespace meshplan
