#pragma once

#include "model/base/field.h"
#include "model/base/yaml.h"

namespace meshplan {

/// The fields of one kind of file, whatever struct holds them.
class FieldList {
public:
    struct Group {
        std::string_view name;
        std::vector<Field> fields;
        Traits traits;
    };

    [[nodiscard]] const std::vector<Field>& fields() const { return m_fields; }
    [[nodiscard]] const Field* find(std::string_view key) const;
    /// Throws an InputError that names the key that was probably meant.
    [[nodiscard]] const Field& at(std::string_view key) const;
    [[nodiscard]] const Json& defaultOf(const Field& field) const { return m_defaults[&field - m_fields.data()]; }

protected:
    FieldList(std::vector<Group> groups, const void* defaults);

    void assign(void* owner, const Field& field, const Json& raw) const;
    void assignAll(void* owner, const YamlDocument& document, const std::string& path) const;
    [[nodiscard]] Json differences(const void* owner, const void* other) const;

private:
    std::vector<Field> m_fields;
    std::vector<Json> m_defaults;
};

/// Reads and writes an `Owner` by key.
template <typename Owner>
class Table : public FieldList {
public:
    explicit Table(std::vector<Group> groups) : Table(std::move(groups), Owner{}) {}

    [[nodiscard]] Json get(const Owner& owner, std::string_view key) const { return at(key).get(&owner); }
    /// The value in force: what an absent value follows, where it follows anything.
    [[nodiscard]] Json effective(const Owner& owner, std::string_view key) const {
        const Field& field = at(key);
        return field.effective ? field.effective(&owner) : field.get(&owner);
    }

    /// Null or empty text restores the default. Throws an InputError that names the key.
    void set(Owner& owner, std::string_view key, const Json& raw) const { assign(&owner, at(key), raw); }
    /// Sets each key of the document's map. Errors give the line; `path` is where that map stood in its file.
    void read(Owner& owner, const YamlDocument& document, const std::string& path = "") const {
        assignAll(&owner, document, path);
    }

    /// The keys that turn `other` into `owner`.
    [[nodiscard]] Json changes(const Owner& owner, const Owner& other = {}) const {
        return differences(&owner, &other);
    }

private:
    Table(std::vector<Group> groups, const Owner& defaults) : FieldList(std::move(groups), &defaults) {}
};

/// Refuses a file from a later release before any of its new keys can be mistaken for a typo.
void requireKnownVersion(const YamlDocument& document, int newest);

} // namespace meshplan
