#include "model/catalog/support.h"

#include "model/catalog/limits.h"

namespace meshplan {
namespace {

Recipes recipesOfFamily(const Release& release, const Architecture& architecture) {
    if (architecture.visionLayers > 0)
        return {};
    std::string family = familyByShape(architecture);
    const bool needsItsShape = architecture.family == "nemotron_h" || architecture.family == "deepseek_v3";
    if (family.empty() && !needsItsShape && release.familyRecipes.contains(architecture.family))
        family = architecture.family;
    return release.familyRecipes.at(family);
}

} // namespace

Support findSupport(const Release& release, const Architecture& architecture, const std::string& base,
                    Kinship kinship) {
    Support support{.buildLimit = findBuildLimit(architecture, release),
                    .importLimit = findImportLimit(architecture, release)};
    if (!support.buildLimit.empty())
        return support;
    bool familyFillsGaps = kinship != Kinship::Itself || release.can.trainWithoutRecipe;
    if (const auto own = release.recipes.find(base); own != release.recipes.end()) {
        support.recipes = own->second.byTask;
        familyFillsGaps = familyFillsGaps || own->second.familyFillsGaps;
    }
    const Recipes family = familyFillsGaps ? recipesOfFamily(release, architecture) : Recipes();
    for (size_t task = 0; task < taskNames.size(); ++task) {
        Recipe& recipe = support.recipes[task];
        const bool isGap = !recipe.exists();
        if (isGap)
            recipe = family.byTask[task];
        if (isGap || kinship == Kinship::Changed)
            recipe.borrowed = true;
    }
    return support;
}

std::string familyByShape(const Architecture& architecture) {
    if (architecture.hybrid)
        return "nemotron_h";
    return architecture.mla ? "deepseek_v3" : "";
}

} // namespace meshplan
