#include "app/cli/arguments.h"

#include "model/advise/recommend.h"
#include "model/base/errors.h"
#include "model/import/import.h"
#include "model/plan/planfile.h"
#include "model/runs/history.h"
#include "model/runs/lessons.h"
#include "model/targets/megatron/knownflags.h"
#include "model/targets/megatron/reading.h"
#include "model/targets/nemo2/flags.h"

namespace meshplan::cli {
namespace {

bool isFlag(const std::string& word) {
    return word.size() > 1 && word[0] == '-' && !toNumber<double>(word);
}

/// A list or a map may be given in YAML, and also by repeating its flag.
void store(Json& keys, const Field& field, const std::string& text) {
    const std::string key(field.key);
    Json value = text;
    if (text == "null" || (text == "None" && field.kind != Kind::Text))
        value = nullptr;
    else if (field.kind == Kind::Map ||
             (field.kind == Kind::List && matches(text, R"(\A\[.*\]\z)") && !matches(text, R"(\A\[ )")))
        value = within("--" + key, [&] { return parseYaml(text).value; });
    if (field.kind == Kind::List && keys.contains(key)) {
        Json list = field.coerce(keys[key]);
        for (const Json& item : field.coerce(value))
            list.push_back(item);
        value = list;
    }
    if (field.kind == Kind::Attributes)
        value = within("--" + key, [&] { return field.coerce(value); });
    if (value.is_object() && keys.contains(key) && keys[key].is_object())
        keys[key].update(value);
    else
        keys[key] = value;
}

InputError unknownFlag(const std::string& flag, std::span<const Option> options, bool takesKeys) {
    std::vector<std::string_view> names;
    std::ranges::transform(options, std::back_inserter(names), &Option::name);
    if (takesKeys)
        std::ranges::transform(planTable().fields(), std::back_inserter(names), &Field::key);
    const std::string typed = replaced(flag.substr(flag.starts_with("--") ? 2 : 1), "-", "_");
    const std::string hint = replaced(replaced(suggestion(typed, names), "mean '", "mean '--"), "_", "-");
    return InputError("unknown flag {}.{}", flag, hint);
}

} // namespace

/// The words of a command line, as flags and their values.
class Arguments::Reader {
public:
    explicit Reader(const Strings& words) : m_words(words) {}

    [[nodiscard]] bool isAtEnd() const { return m_next == m_words.size(); }
    [[nodiscard]] bool isAtFlag() const { return isFlag(m_words[m_next]); }
    [[nodiscard]] const std::string& flag() const { return m_flag; }

    std::string takeOperand() { return m_words[m_next++]; }

    void takeFlag() {
        const std::string& word = m_words[m_next++];
        const size_t equals = word.find('=');
        m_flag = word.substr(0, equals);
        m_attached.reset();
        if (equals != std::string::npos)
            m_attached = word.substr(equals + 1);
    }

    /// What stands after the flag's equals sign; else the next word, if that is no flag and matches.
    std::optional<std::string> takeValueIf(std::string_view pattern) {
        if (m_attached)
            return std::exchange(m_attached, std::nullopt);
        if (isAtEnd() || isAtFlag() || !matches(m_words[m_next], pattern))
            return std::nullopt;
        return takeOperand();
    }

    std::string takeValue() {
        const std::optional<std::string> value = takeValueIf("");
        if (!value)
            throw InputError("{} needs a value", m_flag);
        return *value;
    }

    /// Empty for a switch.
    std::string takeValueOf(const Option& option) {
        const bool isSwitch = option.value.empty();
        if (isSwitch && m_attached)
            throw InputError("{} takes no value", m_flag);
        std::string value = isSwitch ? "" : takeValue();
        if (!isSwitch && value.empty())
            throw InputError("{} needs a value", m_flag);
        return value;
    }

private:
    const Strings& m_words;
    size_t m_next = 0;
    std::string m_flag;
    std::optional<std::string> m_attached;
};

Arguments::Arguments(const Strings& words, std::span<const Option> options, bool takesKeys) {
    Reader reader(words);
    nemo2::Flags nemoFlags;
    const auto takeValueIf = [&](std::string_view pattern) { return reader.takeValueIf(pattern); };
    // A few flags are NeMo's too, and mean what they mean there unless the line states a model in Megatron's way.
    const bool isMegatronLine =
        std::ranges::any_of(words, [](const std::string& word) { return word.starts_with("--num-attention-heads"); });
    while (!reader.isAtEnd()) {
        if (!reader.isAtFlag()) {
            positional.push_back(reader.takeOperand());
            continue;
        }
        reader.takeFlag();
        const std::string name = reader.flag().starts_with("--") ? reader.flag().substr(2) : "";
        if (const auto option = std::ranges::find(options, name, &Option::name); option != options.end()) {
            m_options.emplace(name, reader.takeValueOf(*option));
            continue;
        }
        const bool isKnown =
            takesKeys &&
            (readKey(replaced(name, "-", "_"), reader) || (isMegatronLine && readMegatronFlag(name, reader)) ||
             nemoFlags.read(reader.flag(), takeValueIf) || readMegatronFlag(name, reader));
        if (!isKnown)
            throw unknownFlag(reader.flag(), options, takesKeys);
    }
    nemoFlags.translate(planKeys, profileKeys);
    m_impliedKeys = nemoFlags.impliedKeys();
}

bool Arguments::readKey(const std::string& key, Reader& reader) {
    const Field* inPlan = planTable().find(key);
    const Field* field = inPlan != nullptr ? inPlan : profileTable().find(key);
    if (field == nullptr)
        return false;
    const std::string value =
        field->kind == Kind::Flag ? reader.takeValueIf(booleanWords).value_or("true") : reader.takeValue();
    store(inPlan != nullptr ? planKeys : profileKeys, *field, value);
    return true;
}

bool Arguments::readMegatronFlag(const std::string& name, Reader& reader) {
    const megatron::KnownFlag* flag = megatron::findFlag(name);
    if (flag == nullptr)
        return false;
    megatronFlags.push_back(reader.flag());
    if (flag->sets.has_value())
        return true;
    megatronFlags.push_back(reader.takeValue());
    const bool takesSeveral =
        name.ends_with("data-path") || name.ends_with("-modules") || name == "spec" || flag->usual.is_array();
    while (takesSeveral && !reader.isAtEnd() && !reader.isAtFlag())
        megatronFlags.push_back(reader.takeOperand());
    return true;
}

Plan Arguments::planOfMegatronFlags() const {
    const Imported imported = importFlags({.flags = megatronFlags, .keys = planKeys});
    if (!imported.plan)
        throw InputError(
            "the flags state no model: give --model, or --num-layers, --hidden-size and --num-attention-heads");
    return *imported.plan;
}

Strings Arguments::all(const std::string& option) const {
    Strings values;
    for (auto [entry, end] = m_options.equal_range(option); entry != end; ++entry)
        values.push_back(entry->second);
    return values;
}

std::string Arguments::text(const std::string& option) const {
    return has(option) ? all(option).back() : "";
}

int Arguments::number(const std::string& option, int fallback, int high) const {
    const Json value = within("--" + option, [&] {
        return Field{.kind = Kind::Integer, .low = 1, .high = double(high)}.coerce(text(option));
    });
    return value.is_null() ? fallback : value.get<int>();
}

Plan Arguments::plan(const Site& site, std::string* note) const {
    if (!positional.empty()) {
        if (std::filesystem::is_regular_file(positional.front()) &&
            matches(positional.front(), R"(\.(?!ya?ml|json|meshplan)\w+\z)") &&
            looksImportable(readForImport(positional.front())))
            throw InputError("{0} is no plan; 'meshplan-cli import {0}' makes one of it", positional.front());
        const Plan stored = changed(readPlan(positional.front(), planKeys), planKeys);
        return megatronFlags.empty() ? stored : changed(stored, megatron::keysOfFlags(megatronFlags, stored));
    }
    if (!megatronFlags.empty() && !planKeys.contains("model"))
        return planOfMegatronFlags();
    Json keys = m_impliedKeys;
    keys.update(planKeys);
    if (!megatronFlags.empty())
        keys.update(megatron::keysOfFlags(megatronFlags, changed({}, Json::object({{"model", keys["model"]}}))));
    Recommendation recommended = recommend(keys, site);
    if (note != nullptr)
        *note = trimmed(recommended.note);
    return std::move(recommended.plan);
}

Profile Arguments::namedProfile() const {
    if (has("cluster"))
        return readProfile(profilePath(text("cluster")));
    const bool namesCluster = profileKeys.contains("host") || profileKeys.contains("transport");
    return namesCluster ? Profile{.name = "default"} : noProfile();
}

Profile Arguments::withFlags(Profile profile) const {
    for (const auto& [key, value] : profileKeys.items()) {
        // Mounts, variables and lines are added to the profile's own.
        const Field& field = profileTable().at(key);
        Json merged = within(key, [&, &given = value] { return field.coerce(given); });
        if (Json own = field.get(&profile); merged.is_array()) {
            merged.insert(merged.begin(), own.begin(), own.end());
        } else if (merged.is_object()) {
            own.update(merged);
            merged = own;
        }
        profileTable().set(profile, key, merged);
    }
    if (!profileKeys.empty())
        validate(profile);
    if (has("accept-host-key") && profile.transport != TransportKind::Libssh)
        throw InputError("--accept-host-key has no effect unless the transport is libssh");
    return profile;
}

Site Arguments::siteOn(Profile profile) const {
    Site site{withFlags(profile)};
    try {
        // The runs were on the cluster as it is, not as the flags suppose it.
        site.calibrations = calibratedSite(std::move(profile)).calibrations;
    } catch (const Failure& error) {
        fmt::print(stderr, "meshplan-cli: estimates are not calibrated: {}\n", error.what());
    }
    return site;
}

Site Arguments::site() const {
    return has("cluster") ? siteOn(namedProfile()) : Site{withFlags(namedProfile())};
}

Site Arguments::cluster() const {
    if (has("cluster") || profileKeys.contains("host") || profileKeys.contains("transport"))
        return site();
    throw InputError("name a cluster with --cluster NAME_OR_FILE; named profiles live in {}",
                     (configFolder() / "clusters").string());
}

} // namespace meshplan::cli
