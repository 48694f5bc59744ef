#include "model/shell/expander.h"

#include "model/base/errors.h"
#include "model/shell/tree.h"
#include "model/shell/unknown.h"

#include <fmt/ranges.h>

#include <fnmatch.h>
#include <utility>

namespace meshplan::shell {
namespace {

std::string joined(const Strings& values) {
    return fmt::to_string(fmt::join(values, " "));
}

/// Without the backslashes before any of `escapable`; if that is empty, before anything.
std::string unescaped(std::string_view text, std::string_view escapable) {
    std::string plain;
    for (size_t i = 0; i < text.size(); ++i) {
        const bool escapes = text[i] == '\\' && i + 1 < text.size();
        if (escapes && text[i + 1] == '\n')
            ++i;
        else if (escapes && (escapable.empty() || escapable.contains(text.substr(i + 1, 1))))
            plain += text[++i];
        else
            plain += text[i];
    }
    return plain;
}

/// ${value#pattern}, and its kin ##, % and %%.
std::string withoutEnd(const std::string& value, std::string_view operation, const std::string& pattern) {
    for (size_t tried = 0; tried <= value.size(); ++tried) {
        const size_t length = operation.size() == 2 ? value.size() - tried : tried;
        const bool atStart = operation.front() == '#';
        const std::string end = atStart ? value.substr(0, length) : value.substr(value.size() - length);
        if (fnmatch(pattern.c_str(), end.c_str(), 0) == 0)
            return atStart ? value.substr(length) : value.substr(0, value.size() - length);
    }
    return value;
}

} // namespace

class Expander::Fields {
public:
    explicit Fields(bool splits) : m_splits(splits) {}

    void add(std::string_view text, bool isQuoted) {
        m_isStarted = m_isStarted || isQuoted;
        for (const char letter : text) {
            if (m_splits && !isQuoted && (letter == ' ' || letter == '\t' || letter == '\n')) {
                endField();
            } else {
                m_current += letter;
                m_isStarted = true;
            }
        }
    }

    void endField() {
        if (std::exchange(m_isStarted, false))
            m_done.push_back(std::exchange(m_current, ""));
    }

    Strings finish() {
        endField();
        return std::move(m_done);
    }

private:
    bool m_splits;
    bool m_isStarted = false;
    std::string m_current;
    Strings m_done;
};

void Expander::spend(size_t bytes) {
    constexpr size_t mostBytes = 16UL << 20;
    m_spentBytes += bytes;
    if (m_spentBytes > mostBytes)
        throw InputError("the script's loops and variables grow past {} MiB", mostBytes >> 20);
}

Strings Expander::fields(const Json& word) {
    Fields fields(true);
    addParts(fields, member(word, "Parts"), false);
    return fields.finish();
}

std::string Expander::text(const Json& word) {
    Fields fields(false);
    addParts(fields, member(word, "Parts"), false);
    return joined(fields.finish());
}

std::string Expander::hereDocument(const Json& word) {
    std::string body;
    for (const Json& part : member(word, "Parts")) {
        if (typeOf(part) == "Lit")
            body += unescaped(plainText(member(part, "Value")), "$`\\");
        else
            body += text({{"Parts", {part}}});
    }
    return body;
}

void Expander::addParts(Fields& fields, const Json& parts, bool isQuoted) {
    for (const Json& part : parts) {
        const std::string type = typeOf(part);
        const std::string value = plainText(member(part, "Value"));
        spend(16 + value.size());
        if (type == "Lit")
            fields.add(unescaped(value, isQuoted ? "$`\"\\" : ""), isQuoted || value.contains("\\ "));
        else if (type == "SglQuoted")
            fields.add(value, true);
        else if (type == "DblQuoted" && !part.contains("Parts"))
            fields.add("", true);
        else if (type == "DblQuoted")
            addParts(fields, part["Parts"], true);
        else if (type == "ParamExp")
            addParameter(fields, part, isQuoted);
        else if (type == "ArithmExp")
            fields.add(arithmetic(member(part, "X")), isQuoted);
        else if (type == "CmdSubst")
            fields.add(m_substitute(member(part, "Stmts")), isQuoted);
        else
            fields.add(unknown("$(...)"), isQuoted);
    }
}

std::optional<Strings> Expander::valuesOf(const Json& parameter) {
    const std::string name = plainText(member(member(parameter, "Param"), "Value"));
    const Strings& positional = m_variables["@"];
    if (name == "@" || name == "*")
        return positional;
    if (name == "#") // a script that counts its arguments was written to get some
        return Strings{positional.empty() ? unknown("$@") : std::to_string(positional.size())};
    if (const auto place = toNumber<size_t>(name); place >= 1UL && place <= positional.size())
        return Strings{positional[*place - 1]};
    const auto variable = m_variables.find(name);
    if (variable == m_variables.end())
        return std::nullopt;
    const Strings& values = variable->second;
    const Json& index = member(parameter, "Index");
    const std::string typed = index.is_null() ? "0" : text(index);
    if (typed == "@" || typed == "*")
        return values;
    const auto place = toNumber<size_t>(index.is_null() ? typed : arithmetic(index));
    if (!place)
        return Strings{unknown("$" + name)};
    return Strings{*place < values.size() ? values[*place] : ""};
}

std::string Expander::edited(const Json& parameter, const std::string& value) {
    const std::string operation = plainText(member(member(parameter, "Exp"), "Op"));
    const bool removesEnd = operation.starts_with('#') || operation.starts_with('%');
    const bool isEdited = removesEnd || operation.starts_with('^') || operation.starts_with(',') ||
                          parameter.contains("Repl") || parameter.contains("Slice") || parameter.contains("Excl");
    if (!isEdited || isUnknown(value))
        return value;
    if (removesEnd) {
        spend(value.size() * value.size());
        return withoutEnd(value, operation, text(member(parameter["Exp"], "Word")));
    }
    if (operation == ",,")
        return lowered(value);
    const Json& replacement = member(parameter, "Repl");
    const std::string from = text(member(replacement, "Orig"));
    if (from.empty() || isUnknown(from) || from.find_first_of("*?[#%") != std::string::npos)
        return unknown("$" + plainText(member(parameter["Param"], "Value")));
    const std::string to = text(member(replacement, "With"));
    spend(value.size() * to.size());
    if (replacement.contains("All"))
        return replaced(value, from, to);
    const size_t place = value.find(from);
    return place == std::string::npos ? value : std::string(value).replace(place, from.size(), to);
}

void Expander::addParameter(Fields& fields, const Json& parameter, bool isQuoted) {
    const std::string name = plainText(member(member(parameter, "Param"), "Value"));
    std::optional<Strings> values = valuesOf(parameter);
    const std::string operation = plainText(member(member(parameter, "Exp"), "Op"));
    const Json& alternative = member(member(parameter, "Exp"), "Word");
    const bool isAbsent = !values || (operation.starts_with(':') && joined(*values).empty());
    if (isAbsent && operation.ends_with('=')) {
        values = m_variables[name] = {text(alternative)};
    } else if (operation.ends_with('+') && values && isUnknown(joined(*values))) {
        values = {firstUnknown(joined(*values))};
    } else if (operation.ends_with('+') || (isAbsent && operation.ends_with('-'))) {
        fields.add("", isQuoted);
        if (isAbsent == operation.ends_with('-'))
            addParts(fields, member(alternative, "Parts"), isQuoted);
        return;
    }
    if (!values)
        values = {unknown("$" + name)};
    if (parameter.contains("Length") && !isUnknown(joined(*values)))
        values = {std::to_string(parameter.contains("Index") ? values->size() : joined(*values).size())};
    if (name == "*" || text(member(parameter, "Index")) == "*")
        values = {joined(*values)};
    for (const std::string& value : *values) {
        spend(16 + value.size());
        if (&value != &values->front())
            fields.endField();
        fields.add(edited(parameter, value), isQuoted);
    }
}

} // namespace meshplan::shell
