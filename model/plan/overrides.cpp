#include "model/plan/overrides.h"

#include "model/base/errors.h"
#include "model/catalog/catalog.h"
#include "model/plan/coreattributes.h"
#include "model/plan/fields.h"

namespace meshplan {
namespace {

/// How one attribute stands to the key that governs it.
struct Governed {
    enum class Way : std::uint8_t { SameValue, InModel, Translated, Inexpressible };

    const char* key;
    Way way = Way::SameValue;
    std::string name; ///< the attribute's own, without its object
    const CoreAttribute* core = nullptr;
};

std::optional<Governed> findGoverned(const Release& release, std::string path) {
    using enum Governed::Way;
    if (path.starts_with(release.rootObject + "."))
        path.erase(0, release.rootObject.size() + 1);
    const size_t index = path.find_last_of(".[");
    if (path.ends_with(']')) { // one item of a governed list
        const std::optional<Governed> list = findGoverned(release, path.substr(0, index));
        return list ? std::optional(Governed{list->key, Inexpressible}) : std::nullopt;
    }
    if (const auto entry = release.attributeKeys.find(path); entry != release.attributeKeys.end())
        return Governed{entry->second.c_str()};
    if (const auto entry = release.attributeOwners.find(path); entry != release.attributeOwners.end())
        return Governed{entry->second.c_str(), Inexpressible};
    const bool hasObject = index != std::string::npos;
    if (!std::ranges::contains(release.coreObjects, hasObject ? path.substr(0, index) : ""))
        return std::nullopt;
    const std::string name = hasObject ? path.substr(index + 1) : path;
    if (const auto core = std::ranges::find(coreAttributes(), name, &CoreAttribute::name);
        core != coreAttributes().end())
        return Governed{core->key, core->translate != nullptr ? Translated : SameValue, name, &*core};
    if (architectureTable().find(name) != nullptr)
        return Governed{"model", InModel, name};
    return std::nullopt;
}

/// A precision is overridden by the name of its recipe.
Json valueForKey(const Plan& plan, const Json& value) {
    for (const auto& [precision, function] : plan.knownRelease().precisionRecipes) {
        if (value == function)
            return precision;
    }
    return value;
}

std::optional<Json> changesFor(const Plan& plan, const Governed& governed, const Json& value) {
    switch (governed.way) {
    case Governed::Way::SameValue: return Json::object({{governed.key, valueForKey(plan, value)}});
    case Governed::Way::Translated: return governed.core->translate(value, plan);
    case Governed::Way::Inexpressible: return std::nullopt;
    case Governed::Way::InModel: break;
    }
    Json model = catalog().writeModel(*plan.model);
    if (model.is_string())
        model = {{"base", model}};
    model[governed.name] = value;
    return Json::object({{"model", model}});
}

/// Returns whether the keys could take the value.
bool moveIntoKeys(Plan& plan, const Governed& governed, const Json& value) {
    const std::optional<Json> changes = changesFor(plan, governed, value);
    if (!changes)
        return false;
    Plan moved = plan;
    try {
        for (const auto& [key, item] : changes->items())
            planTable().set(moved, key, item);
    } catch (const InputError&) {
        return false; // the rules refuse the override that stays, and say why
    }
    plan = std::move(moved);
    return true;
}

} // namespace

// An override is written into Python as an attribute, so its name must be nothing more than that.
void requireHarmlessOverrides(const Plan& plan) {
    for (const auto& [attribute, value] : plan.overrides) {
        constexpr std::string_view keywords =
            R"((\A|\.)(and|as|assert|async|await|break|class|continue|def|del|elif|else|except|False|finally|for|from|global|if|import|in|is|lambda|None|nonlocal|not|or|pass|raise|return|True|try|while|with|yield)(\.|\[|\z))";
        if (!matches(attribute, R"(\A[A-Za-z][A-Za-z0-9_]*(\.[A-Za-z][A-Za-z0-9_]*|\[(0|[1-9][0-9]{0,3})\])*\z)") ||
            matches(attribute, keywords))
            throw InputError("overrides: '{}' is not an attribute path such as optim.config.clip_grad", attribute);
        const std::string whole = attribute + " " + (value.is_structured() ? toJsonText(value) : "");
        if (matches(whole, "(?i)remote_code|_target_|_factory|env_vars|weights_only\\b.*load") ||
            matches(attribute, R"(\A(spec|yaml_cfg)\z)"))
            throw InputError("overrides: '{}' could make the job run other code; put it in the profile's recipe_lines",
                             attribute);
        if (matches(whole, R"((?i)api_key|password|secret|(\b|hf_|auth_|access_)token\b)"))
            throw InputError("overrides: '{}' is a secret; keep it in the cluster's secrets file", attribute);
    }
}

const char* keyGoverning(const Plan& plan, const std::string& attribute) {
    const std::optional<Governed> governed = findGoverned(plan.knownRelease(), attribute);
    return governed ? governed->key : nullptr;
}

Plan withOverridesAsKeys(Plan plan) {
    struct Move {
        std::string attribute;
        Json value;
        Governed governed;
    };
    std::vector<Move> moves;
    for (const auto& [attribute, value] : plan.overrides) {
        if (const std::optional<Governed> governed = findGoverned(plan.knownRelease(), attribute))
            moves.push_back({attribute, value, *governed});
    }
    // Translations go last, in the order of their table.
    std::ranges::stable_sort(moves, {}, [](const Move& move) {
        return move.governed.way == Governed::Way::Translated ? move.governed.core : nullptr;
    });
    for (const Move& move : moves) {
        if (moveIntoKeys(plan, move.governed, move.value))
            std::erase_if(plan.overrides, [&](const auto& entry) { return entry.first == move.attribute; });
    }
    return plan;
}

std::string governedAttributesDigest(const Plan& plan) {
    std::string names;
    for (const CoreAttribute& attribute : coreAttributes())
        names += attribute.name;
    for (const auto& [attribute, key] : plan.knownRelease().attributeKeys)
        names += attribute;
    for (const Field& field : architectureTable().fields())
        names += field.key;
    constexpr size_t shownDigits = 8;
    return fingerprint(names).substr(0, shownDigits);
}

} // namespace meshplan
