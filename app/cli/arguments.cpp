#include "app/cli/arguments.h"

#include "model/advise/recommend.h"
#include "model/base/errors.h"
#include "model/plan/planfile.h"
#include "model/runs/history.h"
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

} // namespace

Arguments::Arguments(const Strings& words, std::span<const Option> options, bool takesKeys) {
    nemo2::Flags nemo;
    for (size_t i = 0; i < words.size(); ++i) {
        if (!isFlag(words[i])) {
            positional.push_back(words[i]);
            continue;
        }
        const size_t equals = words[i].find('=');
        const std::string flag = words[i].substr(0, equals);
        std::optional<std::string> attached =
            equals == std::string::npos ? std::nullopt : std::optional(words[i].substr(equals + 1));
        const auto nextIf = [&](std::string_view pattern) -> std::optional<std::string> {
            if (attached)
                return std::exchange(attached, std::nullopt);
            return i + 1 < words.size() && !isFlag(words[i + 1]) && matches(words[i + 1], pattern)
                       ? std::optional(words[++i])
                       : std::nullopt;
        };
        const auto next = [&] {
            if (auto value = nextIf(""))
                return *value;
            throw InputError("{} needs a value", flag);
        };
        const std::string name = flag.starts_with("--") ? flag.substr(2) : "";
        const std::string key = replaced(name, "-", "_");
        const Field* inPlan = takesKeys ? planTable().find(key) : nullptr;
        const Field* field = inPlan != nullptr || !takesKeys ? inPlan : profileTable().find(key);
        if (const auto option = std::ranges::find(options, name, &Option::name); option != options.end()) {
            const std::string value = option->value.empty() ? "" : next();
            if (!option->value.empty() && value.empty())
                throw InputError("{} needs a value", flag);
            m_options.emplace(name, value);
            if (attached)
                throw InputError("{} takes no value", flag);
        } else if (field != nullptr) {
            store(inPlan != nullptr ? planKeys : profileKeys, *field,
                  field->kind == Kind::Flag ? nextIf(booleanWords).value_or("true") : next());
        } else if (!takesKeys || !nemo.read(flag, nextIf)) {
            std::vector<std::string_view> names;
            std::ranges::transform(options, std::back_inserter(names), &Option::name);
            std::ranges::transform(planTable().fields(), std::back_inserter(names), &Field::key);
            names.resize(takesKeys ? names.size() : options.size());
            throw InputError(
                "unknown flag {}.{}", flag,
                replaced(replaced(suggestion(replaced(flag.substr(flag.find_first_not_of('-') == 2 ? 2 : 1), "-", "_"),
                                             names),
                                  "mean '", "mean '--"),
                         "_", "-"));
        }
    }
    nemo.translate(planKeys, profileKeys);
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
    if (positional.empty()) {
        Recommendation recommended = recommend(planKeys, site);
        if (note != nullptr)
            *note = trimmed(recommended.note);
        return std::move(recommended.plan);
    }
    return changed(readPlan(positional.front(), planKeys), planKeys);
}

Profile Arguments::namedProfile() const {
    return has("cluster") ? readProfile(profilePath(text("cluster"))) : Profile{.name = "default"};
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
    profile = withFlags(std::move(profile));
    try {
        return calibratedSite(profile);
    } catch (const InputError& error) {
        fmt::print(stderr, "meshplan-cli: estimates are not calibrated: {}\n", error.what());
        return {profile};
    }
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
