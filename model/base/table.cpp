#include "model/base/table.h"

#include "model/base/errors.h"

#include <set>

namespace meshplan {

FieldList::FieldList(std::vector<Group> groups, const void* defaults) {
    for (Group& group : groups) {
        for (Field& field : group.fields) {
            field.group = group.name;
            field.traits = group.traits;
            m_defaults.push_back(field.get(defaults));
            m_fields.push_back(std::move(field));
        }
    }
}

const Field* FieldList::find(std::string_view key) const {
    const auto found = std::ranges::find(m_fields, key, &Field::key);
    return found == m_fields.end() ? nullptr : &*found;
}

const Field& FieldList::at(std::string_view key) const {
    if (const Field* field = find(key))
        return *field;
    std::vector<std::string_view> keys;
    std::ranges::transform(m_fields, std::back_inserter(keys), &Field::key);
    throw InputError("unknown key '{}'.{}", key.substr(0, 100), suggestion(key, keys));
}

void FieldList::assign(void* owner, const Field& field, const Json& raw) const {
    within(field.key, [&] {
        const Json value = field.coerce(raw);
        field.set(owner, value.is_null() ? defaultOf(field) : value);
    });
}

void FieldList::assignAll(void* owner, const YamlDocument& document, const std::string& path) const {
    for (const auto& entry : document.value.items()) {
        const auto source = document.sources.find(path + entry.key());
        if (source == document.sources.end()) {
            assign(owner, at(entry.key()), entry.value());
            continue;
        }
        within(fmt::format("line {}", source->second.line), [&] {
            const Field& field = at(entry.key());
            // As typed, since 25.10 is not 25.1, and 10.000 may not be 10.
            const bool asTyped = (field.kind == Kind::Text && entry.value().is_primitive()) ||
                                 (field.kind == Kind::Integer && entry.value().is_number_float());
            if (asTyped)
                assign(owner, field, source->second.scalar);
            else if (field.kind == Kind::Attributes && document.literals.contains(entry.key()))
                assign(owner, field, document.literals[entry.key()]);
            else
                assign(owner, field, entry.value());
        });
    }
}

Json FieldList::differences(const void* owner, const void* other) const {
    Json changed = Json::object();
    for (const Field& field : m_fields)
        if (Json value = field.get(owner); value != field.get(other))
            changed[std::string(field.key)] = std::move(value);
    return changed;
}

void requireKnownVersion(const YamlDocument& document, int newest) {
    const auto version = toNumber<double>(plainText(document.value.value("version", Json())));
    if (version && *version > newest)
        throw InputError("version {} is newer than this meshplan, which reads up to version {}; upgrade meshplan",
                         *version, newest);
}

} // namespace meshplan
