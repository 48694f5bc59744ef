#include "model/advise/targetchoice.h"

#include "model/rules/rules.h"

namespace meshplan {
namespace {

/// Errors that no other layout would mend.
long countErrorsOfTarget(const Plan& plan) {
    std::vector<Issue> issues;
    Findings findings(&issues);
    const Resolved resolved = resolve(plan);
    checkJob(resolved, findings);
    checkFeatures(resolved, findings);
    return std::ranges::count_if(issues, [](const Issue& issue) {
        return issue.severity == Severity::Error && std::ranges::contains(issue.fields, "target");
    });
}

/// The lowest is the best.
auto rankOf(const Plan& plan) {
    const Recipe& recipe = plan.recipe();
    const int age = -toNumber<int>(replaced(plan.knownRelease().tag, ".", "")).value_or(0);
    // A model's own recipe comes with NVIDIA's hyperparameters. Without one, plain flags are easier to read.
    const bool hasOwnRecipe = !recipe.borrowed && !plan.can().trainWithoutRecipe;
    return std::tuple(!recipe.exists(), countErrorsOfTarget(plan), age, !hasOwnRecipe, !plan.can().trainWithoutRecipe);
}

std::vector<Plan> candidatesFor(Plan plan, const Json& values) {
    std::vector<Plan> candidates;
    const std::optional<std::string> named = plan.givenRelease;
    const Target* const stated = plan.target;
    // Overrides name one target's attributes, so they keep the meaning that they have in a file.
    const bool keepsTarget = values.contains("target") || !plan.overrides.empty();
    for (const Target& target : targets()) {
        if (keepsTarget && &target != stated)
            continue;
        plan.target = &target;
        for (const Release& release : target.releases) {
            plan.givenRelease = named.value_or(release.tag);
            if (release.tag <= plan.givenRelease)
                candidates.push_back(plan);
        }
    }
    return candidates;
}

} // namespace

Plan onBestRelease(Plan plan, const Json& values) {
    const std::vector<Plan> candidates = candidatesFor(plan, values);
    if (candidates.empty()) // its release is older than any
        return plan;
    return *std::ranges::min_element(candidates, {}, rankOf);
}

} // namespace meshplan
