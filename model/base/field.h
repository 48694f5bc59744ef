#pragma once

#include "model/base/json.h"
#include "model/base/text.h"

#include <cstdint>
#include <functional>
#include <limits>

namespace meshplan {

/// The words that a Flag takes, or null.
inline constexpr std::string_view booleanWords = R"((?i)\A(true|false|yes|no|on|off|t|f|y|n|0|1|null)\z)";

/// Attributes is a map from dotted paths to literal values of any type.
enum class Kind : std::uint8_t { Flag, Integer, Real, Choice, Text, List, Map, Attributes, Any };

/// What a key of a plan decides, and so who may change it.
enum class Role : std::uint8_t {
    Layout,   ///< how the work is done; presets, fixes and searches are free to change it
    Setup,    ///< what a preset is chosen by: model, task, target, hardware and precision
    Learning, ///< what the model learns
    Tuned,    ///< the same, but on a benchmark, which learns nothing, a preset chooses it for speed
    Files,    ///< the user's data and checkpoints, which no fix drops
    Run,      ///< how the run is queued, watched and named
};

/// What the fields of one group have in common. The group's name is only its heading.
struct Traits {
    bool isMain = false;         ///< a saved plan always states it
    bool isSize = false;         ///< a short number
    bool isParallelSize = false; ///< has to divide the GPUs or the model
    bool needsExperts = false;
    bool needsLora = false;
    bool isLeftOutOfTrials = false;
    bool isLogin = false; ///< says how to reach a cluster, and nothing about its jobs
};

/// Whether a search for layouts changes a key.
enum class Searched : std::uint8_t {
    No,
    Number, ///< and so it can be pinned to a range
    Yes,
    Reset, ///< back to its default, since it only suits the layout that it came with
};

/// How much a fix that changes a key disturbs a plan. Each value is its cost.
enum class Disturbs : std::uint8_t { Layout = 1, Setup = 5, Training = 10, Model = 20 };

/// One key of a file. The declaration drives reading, writing, flags, form rows, the schema and the reference page.
struct Field {
    std::string_view key;
    std::string_view label;
    std::string_view help;
    std::string_view group;
    Traits traits;
    Kind kind = Kind::Text;
    Role role = Role::Layout;
    Searched searched = Searched::No;
    Disturbs disturbs = Disturbs::Layout;
    bool needsExperts = false; ///< whatever its group
    double low = 0;
    double high = std::numeric_limits<int>::max();
    std::vector<std::string_view> choices; ///< all values of a Choice; suggestions for other kinds
    bool takesMagnitudes = false;          ///< 300B and 1T
    std::string_view separators;           ///< what divides a List that is given as one text
    std::string_view pattern;              ///< what a Text, or each item of a List, must match
    std::string_view patternMeaning;
    std::string_view absent; ///< what an absent value follows; empty if the default is fixed

    std::function<Json(const void*)> get;
    std::function<void(void*, const Json&)> set;
    std::function<Json(const void*)> effective; ///< the value in force, for a field that follows others
    Json (*respell)(const Json&) = nullptr;     ///< turns other ways to write a Text or List into its own

    Field&& as(Role what) &&;
    Field&& as(Searched how) &&;
    Field&& as(Disturbs what) &&;
    Field&& onlyWithExperts() &&;
    Field&& respelledBy(Json (*function)(const Json&)) &&;
    Field&& range(double from, double to) &&;
    Field&& withMagnitudes() &&;
    /// A number may also be `word`, which stands for `value`. Null makes it the same as leaving the key out.
    Field&& orWord(std::string_view word, const Json& value = {}) &&;
    Field&& oneOf(std::vector<std::string_view> names) &&;
    Field&& separatedBy(std::string_view characters) &&;
    Field&& matching(std::string_view expression, std::string_view meaning) &&;

    template <typename Owner, typename Value>
    Field&& follows(std::string_view what, Value (Owner::*inForce)() const) && {
        absent = what;
        effective = [inForce](const void* owner) { return Json((static_cast<const Owner*>(owner)->*inForce)()); };
        return std::move(*this);
    }
    template <typename Owner>
    Field&& follows(std::string_view what, Json (*inForce)(const Owner&)) && {
        absent = what;
        effective = [inForce](const void* owner) { return inForce(*static_cast<const Owner*>(owner)); };
        return std::move(*this);
    }
    Field&& follows(std::string_view what) &&;

    /// `raw` as people type it (quoted numbers, 128.0, any letter case) in this field's own form, or null if it is
    /// empty. Throws an InputError that says what was expected.
    [[nodiscard]] Json coerce(const Json& raw) const;
};

template <typename Value>
consteval Kind kindOf() {
    if (std::is_same_v<Value, bool>)
        return Kind::Flag;
    if (std::is_integral_v<Value>)
        return Kind::Integer;
    if (std::is_floating_point_v<Value>)
        return Kind::Real;
    if (std::is_enum_v<Value>)
        return Kind::Choice;
    if (std::is_same_v<Value, std::string>)
        return Kind::Text;
    if (std::is_same_v<Value, Strings>)
        return Kind::List;
    return Kind::Any;
}

/// How a member's type becomes a field value and back. Specialise it for a new type.
template <typename Value>
struct Codec {
    static constexpr Kind kind = kindOf<Value>();
    static Json encode(const Value& value) { return value; }
    static Value decode(const Json& value) { return value.get<Value>(); }
};

template <typename Value>
struct Codec<std::optional<Value>> {
    static constexpr Kind kind = Codec<Value>::kind;
    static Json encode(const std::optional<Value>& value) { return value ? Codec<Value>::encode(*value) : Json(); }
    static std::optional<Value> decode(const Json& value) {
        return value.is_null() ? std::nullopt : std::optional(Codec<Value>::decode(value));
    }
};

using TextMap = std::vector<std::pair<std::string, Json>>;

template <>
struct Codec<TextMap> {
    static constexpr Kind kind = Kind::Map;
    static Json encode(const TextMap& map);
    static TextMap decode(const Json& value);
};

/// Declares a field that is stored in `member`. An enumeration also needs oneOf(), with the names in its order.
template <typename Owner, typename Value>
Field field(std::string_view key, Value Owner::* member, std::string_view label, std::string_view help) {
    return {
        .key = key,
        .label = label,
        .help = help,
        .kind = Codec<Value>::kind,
        .get = [member](const void* owner) { return Codec<Value>::encode(static_cast<const Owner*>(owner)->*member); },
        .set = [member](void* owner,
                        const Json& value) { static_cast<Owner*>(owner)->*member = Codec<Value>::decode(value); }};
}

} // namespace meshplan
