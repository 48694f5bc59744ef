#pragma once

#include "model/catalog/architecture.h"

#include <set>

namespace meshplan {

/// One map of a Hugging Face config. It remembers which fields were read, so that none is dropped in silence.
class HfConfig {
public:
    /// `table` is an entry of resources/catalog/huggingface.json. Fields named in `ignored` count as absent.
    HfConfig(Json fields, Json table, Strings ignored, std::string prefix = "");

    /// The map under `key`, whose fields `table` describes.
    [[nodiscard]] HfConfig part(const std::string& key, Json table);

    /// Whether the config itself gives the field a value.
    [[nodiscard]] bool states(const std::string& key) const { return !m_fields.value(key, Json()).is_null(); }

    /// The config's value, else transformers' default, else null.
    Json value(const std::string& key);
    int number(const std::string& key);
    double real(const std::string& key);
    bool flag(const std::string& key);
    std::string text(const std::string& key);

    /// Each pair is a key of the architecture and the field that it takes, where that has a value.
    void copy(Architecture& architecture, std::initializer_list<std::pair<const char*, const char*>> names);
    void need(std::initializer_list<const char*> keys) const;
    /// Refuses the field's value if `found`. `reason` says what meshplan can do instead.
    void refuseIf(bool found, const std::string& key, std::string_view reason);

    /// Refuses any field that was neither read nor is known to be harmless, and any that lacks its only possible value.
    void finish();

private:
    Json coerced(const std::string& key, Kind kind);
    [[nodiscard]] bool isHarmless(const std::string& key) const;

    Json m_fields;
    Json m_table;
    Strings m_ignored;
    std::string m_prefix;
    std::set<std::string> m_read;
};

/// resources/catalog/huggingface.json.
const Json& huggingFaceTables();

/// The architecture that a language model's config describes. `family` is a key of the tables' "families".
Architecture readFamily(const std::string& family, HfConfig& config);

} // namespace meshplan
