#include "model/catalog/hfconfig.h"

#include "model/base/errors.h"
#include "model/base/files.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

constexpr size_t longestShown = 80;

bool isListed(const Json& list, const std::string& key) {
    return std::ranges::find(list, Json(key)) != list.end();
}

} // namespace

const Json& huggingFaceTables() {
    static const Json tables = fromJsonText(resource("catalog/huggingface.json"));
    return tables;
}

HfConfig::HfConfig(Json fields, Json table, Strings ignored, std::string prefix)
    : m_fields(std::move(fields)), m_table(std::move(table)), m_ignored(std::move(ignored)),
      m_prefix(std::move(prefix)) {
    for (const std::string& key : m_ignored)
        m_fields.erase(key);
}

HfConfig HfConfig::part(const std::string& key, Json table) {
    Json fields = value(key);
    if (fields.is_null())
        fields = Json::object();
    if (!fields.is_object())
        throw InputError("{}{}: expected a map", m_prefix, key);
    return {std::move(fields), std::move(table), m_ignored, m_prefix + key + "."};
}

Json HfConfig::value(const std::string& key) {
    m_read.insert(key);
    if (states(key) || (m_fields.contains(key) && isListed(huggingFaceTables().at("null_means_none"), key)))
        return m_fields.at(key);
    return m_table.value("defaults", Json::object()).value(key, Json());
}

Json HfConfig::coerced(const std::string& key, Kind kind) {
    return within(m_prefix + key, [&] { return Field{.kind = kind}.coerce(value(key)); });
}

int HfConfig::number(const std::string& key) {
    const Json found = coerced(key, Kind::Integer);
    return found.is_null() ? 0 : found.get<int>();
}

double HfConfig::real(const std::string& key) {
    const Json found = coerced(key, Kind::Real);
    return found.is_null() ? 0 : found.get<double>();
}

bool HfConfig::flag(const std::string& key) {
    return coerced(key, Kind::Flag) == true;
}

std::string HfConfig::text(const std::string& key) {
    return lowered(trimmed(plainText(value(key))));
}

void HfConfig::copy(Architecture& architecture, std::initializer_list<std::pair<const char*, const char*>> names) {
    for (const auto& name : names)
        if (const Json found = value(name.second); !found.is_null())
            within(m_prefix + name.second, [&] { architectureTable().set(architecture, name.first, found); });
}

void HfConfig::need(std::initializer_list<const char*> keys) const {
    for (const char* key : keys)
        if (plainText(m_fields.value(key, Json())).empty())
            throw InputError("'{}{}' is missing", m_prefix, key);
}

void HfConfig::refuseIf(bool found, const std::string& key, std::string_view reason) {
    if (found)
        throw InputError("meshplan cannot represent {}{} = {}: {}", m_prefix, key,
                         toJsonText(value(key)).substr(0, longestShown), reason);
}

bool HfConfig::isHarmless(const std::string& key) const {
    const Json& tables = huggingFaceTables();
    return isListed(m_table.value("harmless", Json::array()), key) || isListed(tables.at("harmless"), key) ||
           matches(key, tables.at("harmless_pattern").get<std::string>());
}

void HfConfig::finish() {
    Json fixed = huggingFaceTables().at("fixed");
    fixed.update(m_table.value("fixed", Json::object()));
    Strings unknown;
    for (const auto& [key, found] : m_fields.items()) {
        if (found.is_null() || m_read.contains(key) || isHarmless(key))
            continue;
        if (fixed.contains(key))
            refuseIf(lowered(plainText(found)) != plainText(fixed[key]) && found != fixed[key], key,
                     fmt::format("it can only be {} in this family", toJsonText(fixed[key])));
        else
            unknown.push_back(key.substr(0, longestShown));
    }
    if (unknown.empty())
        return;
    throw InputError("meshplan does not know what {}{} would change in this model. If you are sure that training does "
                     "not depend on it, add hf_ignore: [{}] beside hf_config",
                     m_prefix, fmt::join(unknown, ", " + m_prefix), fmt::join(unknown, ", "));
}

} // namespace meshplan
