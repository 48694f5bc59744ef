#include "model/base/field.h"

#include "model/base/errors.h"
#include "model/base/yaml.h"

#include <fmt/ranges.h>

#include <cmath>

namespace meshplan {
namespace {

std::string shown(const Json& raw) {
    const std::string text = plainText(raw);
    return text.size() > 60 ? "'" + text.substr(0, text.find_first_of(" ,", 40)).substr(0, 80) + "...'"
                            : "'" + text + "'";
}

Json coerceFlag(const Json& raw) {
    const std::string word = lowered(trimmed(plainText(raw)));
    for (const char* yes : {"true", "yes", "on", "y", "t", "1", "1.0"})
        if (word == yes)
            return true;
    for (const char* no : {"false", "no", "off", "n", "f", "0", "0.0"})
        if (word == no)
            return false;
    throw InputError("expected true or false, not {}", shown(raw));
}

/// A count as people write it, in the form that toNumber() reads.
std::string plainCount(std::string text, bool takesUnits) {
    if (matches(text, R"(\A[1-9]\d{0,2}(\.\d{3})+\z)"))
        throw InputError("'{}' could be thousands or decimals; write it without the dot", text);
    if (matches(text, R"(\A[1-9]\d{0,2}(,\d{3})+(?![\d,]))"))
        text = replaced(text, ",", "");
    // 1T and 300 B, as token counts are written. Not for sizes, where 8K may be 8,000 or 8,192.
    if (takesUnits && matches(text, R"((?i)\A[\d.]+ ?[MBT]\z)")) {
        const size_t unit = std::string_view("mbt").find(lowered(text).back());
        text = fmt::format("{}e{}", trimmed(text.substr(0, text.size() - 1)), 6 + 3 * unit);
    }
    return text;
}

Json coerceNumber(const Field& field, const Json& raw) {
    const bool whole = field.kind == Kind::Integer;
    std::optional<double> number;
    if (raw.is_number()) {
        number = raw.get<double>();
    } else if (raw.is_string()) {
        std::string text = replaced(std::string(trimmed(plainText(raw))), "_", "");
        if (std::ranges::contains(field.choices, lowered(text)))
            return lowered(text);
        if (whole || field.takesMagnitudes)
            text = plainCount(text, field.takesMagnitudes);
        number = toNumber<double>(text.starts_with('+') ? text.substr(1) : text);
    }
    if (!number || !std::isfinite(*number) || (whole && *number != std::floor(*number)))
        throw InputError("expected {}{}{}, not {}", whole ? "a whole number" : "a number",
                         field.choices.empty() ? "" : " or ", fmt::join(field.choices, " or "), shown(raw));
    if (*number < field.low || *number > field.high)
        throw InputError("{} is outside the limits, {} to {}", shown(raw), field.low, field.high);
    return whole ? Json(std::llround(*number)) : Json(*number);
}

Json coerceChoice(const Field& field, const Json& raw) {
    const auto normal = [](std::string_view name) { return replaced(lowered(trimmed(name)), "_", "-"); };
    std::string text = plainText(raw);
    if (std::ranges::find(field.choices, text) != field.choices.end())
        return text;
    for (const std::string_view choice : field.choices)
        if (normal(choice) == normal(text))
            return choice;
    throw InputError("{} is none of {}.{}", shown(raw), fmt::join(field.choices, ", "),
                     suggestion(text, field.choices));
}

Json coerceText(const Field& field, const Json& raw) {
    if (raw.is_structured())
        throw InputError("expected text, not {}", shown(raw));
    std::string text = plainText(raw);
    if (text.contains('\0'))
        throw InputError("text cannot hold a NUL character");
    if (!field.pattern.empty() && !matches(text, field.pattern))
        throw InputError("expected {}, not {}", field.patternMeaning, shown(raw));
    return text;
}

Json coerceList(const Field& field, const Json& raw) {
    Json items = raw;
    if (raw.is_string() && !field.separators.empty())
        items = words(plainText(raw), field.separators);
    else if (!raw.is_array())
        items = Json::array({raw});
    Json list = Json::array();
    for (const Json& item : items)
        if (!item.is_null())
            list.push_back(coerceText(field, item));
    return list;
}

Json requireMap(Json value) {
    if (!value.is_object())
        throw InputError("expected a map of the form 'name: value'");
    return value;
}

/// Whether a value is a map of further attributes, as against a dictionary that is itself the value.
bool holdsAttributes(const Json& value) {
    if (!value.is_object() || value.empty())
        return false;
    return std::ranges::all_of(value.get_ref<const Json::object_t&>(),
                               [](const auto& entry) { return matches(entry.first, R"(\A[A-Za-z][\w.\[\]]*\z)"); });
}

void flatten(const Json& map, const std::string& prefix, Json& flat) {
    constexpr size_t mostAttributes = 2000; // what one map of a file may hold
    for (const auto& [key, value] : map.items()) {
        if (holdsAttributes(value))
            flatten(value, prefix + key + ".", flat);
        else if (!flat.emplace(prefix + key, Json(value)).second)
            throw InputError("'{}{}' is set twice", prefix, key);
        if (flat.size() > mostAttributes)
            throw InputError("more than the limit of {} attributes", mostAttributes);
    }
}

Json coerceAttributes(const Json& raw) {
    Json flat = Json::object();
    flatten(requireMap(raw.is_string() ? parseYaml(plainText(raw)).literals : raw), "", flat);
    return flat;
}

} // namespace

Field&& Field::as(Role what) && {
    role = what;
    return std::move(*this);
}

Field&& Field::as(Searched how) && {
    searched = how;
    return std::move(*this);
}

Field&& Field::as(Disturbs what) && {
    disturbs = what;
    return std::move(*this);
}

Field&& Field::onlyWithExperts() && {
    needsExperts = true;
    return std::move(*this);
}

Field&& Field::respelledBy(Json (*function)(const Json&)) && {
    respell = function;
    return std::move(*this);
}

Field&& Field::range(double from, double to) && {
    low = from;
    high = to;
    return std::move(*this);
}

Field&& Field::withMagnitudes() && {
    takesMagnitudes = true;
    return std::move(*this);
}

Field&& Field::orWord(std::string_view word, const Json& value) && {
    choices.push_back(word);
    get = [word, value, number = get](const void* owner) {
        const Json stored = number(owner);
        return !stored.is_null() && stored == value ? Json(word) : stored;
    };
    set = [word, value, number = set](void* owner, const Json& given) {
        number(owner, given.is_string() && plainText(given) == word ? value : given);
    };
    return std::move(*this);
}

Field&& Field::oneOf(std::vector<std::string_view> names) && {
    if (kind == Kind::Choice) {
        get = [names, index = get](const void* owner) {
            const Json position = index(owner);
            return position.is_null() ? position : Json(names.at(position.get<size_t>()));
        };
        set = [names, index = set](void* owner, const Json& name) {
            index(owner, name.is_null() ? name : Json(std::ranges::find(names, plainText(name)) - names.begin()));
        };
    }
    choices = std::move(names);
    return std::move(*this);
}

Field&& Field::separatedBy(std::string_view characters) && {
    separators = characters;
    return std::move(*this);
}

Field&& Field::matching(std::string_view expression, std::string_view meaning) && {
    pattern = expression;
    patternMeaning = meaning;
    return std::move(*this);
}

Field&& Field::follows(std::string_view what) && {
    absent = what;
    return std::move(*this);
}

Json Field::coerce(const Json& raw) const {
    if (raw.is_null() || (raw.is_string() && trimmed(raw.get_ref<const std::string&>()).empty()))
        return nullptr;
    switch (kind) {
    case Kind::Flag: return raw.is_boolean() ? raw : coerceFlag(raw);
    case Kind::Integer:
    case Kind::Real: return coerceNumber(*this, raw);
    case Kind::Choice: return coerceChoice(*this, raw);
    case Kind::Text: return coerceText(*this, respell != nullptr ? respell(raw) : raw);
    case Kind::List: return coerceList(*this, respell != nullptr ? respell(raw) : raw);
    case Kind::Map: return requireMap(raw.is_string() ? parseYaml(plainText(raw)).value : raw);
    case Kind::Attributes: return coerceAttributes(raw);
    case Kind::Any: break;
    }
    return raw;
}

Json Codec<TextMap>::encode(const TextMap& map) {
    Json value = Json::object();
    for (const auto& [key, item] : map)
        value[key] = item;
    return value;
}

TextMap Codec<TextMap>::decode(const Json& value) {
    TextMap map;
    for (const auto& [key, item] : value.items())
        map.emplace_back(key, item);
    return map;
}

} // namespace meshplan
