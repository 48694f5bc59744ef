#include "model/advise/fixes.h"

#include "model/advise/alternatives.h"
#include "model/estimate/estimate.h"
#include "model/plan/blend.h"
#include "model/plan/overrides.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"

namespace meshplan {
namespace {

constexpr int mostSteps = 4;
constexpr size_t mostFixes = 4;

struct Attempt {
    Change change;
    int errors = 0;
    std::string_view key; ///< the one it started with
};

bool among(const std::vector<Issue>& issues, const Issue& wanted) {
    return std::ranges::any_of(issues, [&](const Issue& issue) { return sameProblem(issue, wanted); });
}

/// What `set` changes about the training through the keys that follow it.
Json sideEffects(const Plan& plan, const Json& set) {
    Json effects = trainingChanges(plan, changed(plan, set));
    for (const auto& entry : set.items())
        effects.erase(entry.key());
    return effects;
}

class FixFinder {
public:
    FixFinder(const Plan& plan, const Site& site, const std::vector<Issue>& issues, const Issue& issue)
        : m_plan(plan), m_site(site), m_issues(issues), m_issue(issue), m_errors(countErrors(plan, site)),
          m_errorsAllowed(m_errors - (issue.severity == Severity::Error ? 1 : 0)) {}

    std::vector<Attempt> attempts() {
        std::vector<Attempt> found;
        for (size_t position = 0; position < m_issue.fields.size(); ++position) {
            const std::string_view key = m_issue.fields[position];
            std::vector<Attempt> ofKey = singleSteps(key);
            if (ofKey.empty() && m_issue.severity == Severity::Error)
                ofKey = longerWays(key, 4);
            if (ofKey.empty() && m_issue.severity == Severity::Error) // whatever it disturbs
                ofKey = longerWays(key, 100);
            for (Attempt& attempt : ofKey) {
                keepBatch(attempt);
                const Json& set = attempt.change.set;
                attempt.change.cost += 0.03 * double(position) + (overflows(changed(m_plan, set)) ? 0.4 : 0);
                if (hasUnwantedSideEffect(set))
                    attempt.change.cost += costOfChangingTraining;
            }
            sort(ofKey);
            ofKey.resize(std::min<size_t>(ofKey.size(), position == 0 || key == "global_batch" ? 2 : 1));
            found.insert(found.end(), ofKey.begin(), ofKey.end());
        }
        sort(found);
        return found;
    }

private:
    static void sort(std::vector<Attempt>& attempts) {
        std::ranges::stable_sort(attempts, {},
                                 [](const Attempt& attempt) { return std::pair(attempt.errors, attempt.change.cost); });
    }

    [[nodiscard]] bool overflows(const Plan& plan) const {
        const auto figures = estimate(plan, m_site);
        return figures && figures->fit == Fit::No;
    }

    /// An absent global batch follows dp and the micro batch. This states the old one wherever that works too.
    void keepBatch(Attempt& attempt) const {
        if (!sideEffects(m_plan, attempt.change.set).contains("global_batch") ||
            double(m_plan.globalBatch()) > planTable().at("global_batch").high)
            return;
        Json pinned = attempt.change.set;
        pinned["global_batch"] = m_plan.globalBatch();
        const Plan next = changed(m_plan, pinned);
        if (countErrors(next, m_site) <= attempt.errors && !obstacle(next))
            attempt.change.set = pinned;
    }

    [[nodiscard]] bool hasUnwantedSideEffect(const Json& set) const {
        Json effects = sideEffects(m_plan, set);
        if (m_issue.rule == "packing-off") // there, turning packing on is the point
            effects.erase("packed_sequences");
        return !effects.empty();
    }

    /// The error that `plan` has and must not have: ours, or one that the original lacked.
    [[nodiscard]] std::optional<Issue> obstacle(const Plan& plan) const {
        for (Issue& issue : findIssues(plan, m_site))
            if (sameProblem(issue, m_issue) || (issue.severity == Severity::Error && !among(m_issues, issue)))
                return std::move(issue);
        return std::nullopt;
    }

    [[nodiscard]] std::vector<Attempt> singleSteps(std::string_view key) const {
        std::vector<Attempt> found;
        int clean = 0;
        // A warning is no reason to give up a plan that fits.
        const bool mustFit = m_issue.severity != Severity::Error && !overflows(m_plan);
        for (const Change& change : alternatives(m_plan, m_site, key)) {
            const Plan next = changed(m_plan, change.set);
            const int errors = countErrors(next, m_site);
            const bool isSurelyFixed = errors == 0 && m_issue.severity == Severity::Error;
            if (errors > m_errorsAllowed || (mustFit && overflows(next)) || (!isSurelyFixed && obstacle(next)))
                continue;
            found.push_back({change, errors, key});
            if ((errors == 0 && ++clean == 4) || found.size() == 8)
                break;
        }
        return found;
    }

    /// Starts with each of the nearest values of `key`, and fixes what that breaks with the cheapest next step.
    [[nodiscard]] std::vector<Attempt> longerWays(std::string_view key, double errorCost) const {
        std::vector<Attempt> found;
        int tried = 0;
        for (Change change : alternatives(m_plan, m_site, key)) {
            Plan next = changed(m_plan, change.set);
            std::optional<Issue> left = obstacle(next);
            if (left && sameProblem(*left, m_issue) && tried > 0)
                continue;
            for (int step = 1; left && step < mostSteps; ++step) {
                const std::optional<Change> further = cheapestStep(next, *left, change.set, errorCost);
                if (!further)
                    break;
                change.set.update(further->set);
                change.cost += further->cost;
                next = changed(next, further->set);
                left = obstacle(next);
            }
            if (!left)
                found.push_back({change, countErrors(next, m_site), key});
            if (++tried >= 3 && !found.empty())
                break;
        }
        return found;
    }

    [[nodiscard]] std::optional<Change> cheapestStep(const Plan& plan, const Issue& issue, const Json& settled,
                                                     double errorCost) const {
        std::optional<Change> best;
        double bestScore = 0;
        for (const std::string_view key : issue.fields) {
            if (settled.contains(key))
                continue;
            for (const Change& change : alternatives(plan, m_site, key)) {
                const int errors = countErrors(changed(plan, change.set), m_site);
                if (const double score = errorCost * errors + change.cost; !best || score < bestScore) {
                    best = change;
                    bestScore = score;
                }
                if (errors == 0)
                    break;
            }
        }
        return best;
    }

    const Plan& m_plan;
    const Site& m_site;
    const std::vector<Issue>& m_issues;
    const Issue& m_issue;
    int m_errors;
    int m_errorsAllowed;
};

std::string labelFor(const Plan& plan, const Json& set) {
    if (set.size() == 1 && set.contains("unsettled"))
        return "Go on without what is unsettled";
    Json shown = set;
    if (set.contains("model")) {
        shown.erase("model");
        shown.update(architectureTable().changes(changed(plan, set).architecture(), plan.architecture()));
        if (shown.contains("moe_layer_freq"))
            shown["moe_layer_freq"] = "for every layer";
    }
    std::string label = "Use " + describeChanges(shown);
    const Plan after = changed(plan, set);
    if (countWeights(after.givenData) + countWeights(after.validationData) <
        countWeights(plan.givenData) + countWeights(plan.validationData))
        label += " without weights";
    if (const Json effects = sideEffects(plan, set); !effects.empty())
        label += ", which makes " + describeChanges(effects);
    return label;
}

/// Moves every override that can go into its key. Those of this key that cannot are offered for removal.
std::vector<Fix> overrideFixes(const Plan& plan, std::string_view key) {
    const Plan moved = withOverridesAsKeys(plan);
    Plan without = plan;
    Strings stuck;
    for (const auto& [attribute, value] : moved.overrides) {
        if (const char* governing = keyGoverning(plan, attribute); governing != nullptr && governing == key)
            stuck.push_back(attribute);
    }
    if (!stuck.empty()) {
        std::erase_if(without.overrides, [&](const auto& entry) { return std::ranges::contains(stuck, entry.first); });
        return {{"Remove the override of " + plainText(stuck), planTable().changes(without, plan)}};
    }
    const Json set = planTable().changes(moved, plan);
    Json keys = set;
    keys.erase("overrides");
    if (keys.empty())
        return {{"Remove the overrides that repeat the plan", set}};
    return {{labelFor(plan, keys) + ", with no override for it", set}};
}

} // namespace

bool sameProblem(const Issue& a, const Issue& b) {
    return a.rule == b.rule && a.fields == b.fields;
}

std::vector<Fix> fixesFor(const Plan& plan, const Site& site, const std::vector<Issue>& issues, const Issue& issue) {
    if (issue.rule == overrideRule)
        return overrideFixes(plan, issue.fields.front());
    std::vector<Fix> fixes;
    for (const Attempt& attempt : FixFinder(plan, site, issues, issue).attempts()) {
        Json set = attempt.change.set;
        const std::string label = labelFor(plan, set);
        if (const Json batch = sideEffects(plan, set).value("global_batch", Json());
            batch.is_number() && batch <= planTable().at("global_batch").high)
            set["global_batch"] = batch; // so that a script that reads only the keys sees it too
        const auto same = [&](const Fix& fix) { return nlohmann::json(fix.set) == nlohmann::json(set); };
        // The nearest batches are always offered, though never before what leaves the training alone.
        if ((fixes.size() < mostFixes || attempt.key == "global_batch") && std::ranges::none_of(fixes, same))
            fixes.push_back({label, set});
    }
    return fixes;
}

} // namespace meshplan
