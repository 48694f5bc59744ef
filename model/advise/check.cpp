#include "model/advise/check.h"

#include "model/advise/duration.h"
#include "model/advise/fixes.h"
#include "model/advise/outlook.h"
#include "model/plan/planfile.h"
#include "model/plan/shortcuts.h"
#include "model/rules/release.h"
#include "model/rules/rules.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

constexpr std::string_view memoryRule = "memory";
constexpr std::string_view shortcutRule = "shortcut-in-budget";

void addMemoryIssues(const Plan& plan, const Estimate& estimate, std::vector<Issue>& issues) {
    const StageEstimate& stage = estimate.fullest();
    const std::string needs = fmt::format("{} needs about {:.1f} GiB ({:.1f} to {:.1f}), and the {} has {:.1f}. {}",
                                          plan.pp > 1 ? fmt::format("Stage {}", estimate.fullestStage) : "Each GPU",
                                          stage.totalBytes / gib, stage.lowBytes / gib, stage.highBytes / gib,
                                          plan.gpu->name, estimate.capacityBytes / gib, describeOdds(estimate));
    if (estimate.fit == Fit::No)
        issues.push_back({memoryRule, Severity::Error, {"recompute_layers", "micro_batch", "tp", "pp"}, needs});
    if (estimate.fit == Fit::Tight)
        issues.push_back({memoryRule, Severity::Warning, {"recompute_layers"}, "A tight fit. " + needs});
    if (estimate.fit != Fit::No && plan.model->has(Moe) && plan.routing == Routing::Natural && plan.ep > 1 &&
        stage.totalBytes * builtInConstants().at("routing_drift") > estimate.capacityBytes)
        issues.push_back({"moe-headroom",
                          Severity::Warning,
                          {},
                          fmt::format("Learned routing can crowd one GPU's experts and raise its memory by a sixth, "
                                      "but only {:.1f} GiB are spare.",
                                      std::max(0.0, estimate.capacityBytes - stage.totalBytes) / gib)});
}

/// With a token budget the days are those of real training, which would not take a benchmark's shortcuts.
std::optional<Issue> shortcutIssue(const Plan& plan, const Site& site, const Estimate& withShortcuts) {
    const Json undo = plan.isBenchmark() && plan.tokenBudget ? withoutShortcuts(plan) : Json::object();
    const Plan real = changed(plan, undo);
    const std::optional<Estimate> honest = undo.empty() ? std::nullopt : estimate(real, site);
    if (!honest)
        return std::nullopt;
    const Throughput rate = throughput(real, site, honest->stepSeconds);
    return Issue{shortcutRule,
                 Severity::Warning,
                 {"token_budget"},
                 fmt::format("The {} rest on a benchmark's shortcuts. Real training, with {}, takes {} for {}{}.",
                             describeDuration(86400 * throughput(plan, site, withShortcuts.stepSeconds).days),
                             describeChanges(undo), describeDuration(86400 * rate.days), describeSpending(rate),
                             honest->fit == Fit::No ? ", and needs another layout to fit" : "")};
}

/// A long blend can have the same fault in every entry. The first few show it.
std::vector<Issue> withoutRepeats(std::vector<Issue> issues) {
    constexpr long mostOfOneProblem = 8;
    std::vector<Issue> kept;
    for (Issue& issue : issues) {
        const auto isAlike = [&](const Issue& other) { return sameProblem(issue, other); };
        const auto isSame = [&](const Issue& other) { return isAlike(other) && issue.message == other.message; };
        if (std::ranges::count_if(kept, isAlike) < mostOfOneProblem && std::ranges::none_of(kept, isSame))
            kept.push_back(std::move(issue));
    }
    return kept;
}

} // namespace

Verdict check(const Plan& plan, const Site& site) {
    Verdict verdict{.estimate = estimate(plan, site), .issues = withoutRepeats(findIssues(plan, site))};
    verdict.valid = !std::ranges::contains(verdict.issues, Severity::Error, &Issue::severity);
    verdict.validButForRelease = std::ranges::none_of(verdict.issues, [](const Issue& issue) {
        return issue.severity == Severity::Error && issue.rule != releaseRule;
    });
    if (verdict.validButForRelease && verdict.estimate) {
        addMemoryIssues(plan, *verdict.estimate, verdict.issues);
        if (std::optional<Issue> tooLong = timeLimitIssue(plan, site, *verdict.estimate))
            verdict.issues.push_back(std::move(*tooLong));
        if (std::optional<Issue> tooGood = shortcutIssue(plan, site, *verdict.estimate))
            verdict.issues.push_back(std::move(*tooGood));
        if (const Strings features = unmeasuredFeatures(plan, site); !features.empty())
            verdict.issues.push_back(
                {"unmeasured",
                 Severity::Note,
                 {},
                 fmt::format("Few or no measurements back the estimate of {}.", fmt::join(features, "; "))});
    }
    std::ranges::stable_sort(verdict.issues, {}, &Issue::severity);
    return verdict;
}

void addFixes(Verdict& verdict, const Plan& plan, const Site& site, const std::stop_token& stop) {
    for (Issue& issue : verdict.issues) {
        if (stop.stop_requested())
            return;
        if (issue.rule == memoryRule)
            issue.fixes = memoryFixes(plan, site, stop);
        else if (issue.rule == timeLimitRule)
            issue.fixes = timeLimitFixes(plan, site, verdict.estimate.value());
        else if (issue.rule == shortcutRule)
            issue.fixes = {{"Use " + describeChanges(withoutShortcuts(plan)), withoutShortcuts(plan)}};
        else
            issue.fixes = fixesFor(plan, site, verdict.issues, issue);
    }
}

std::string describeOdds(const Estimate& estimate) {
    if (estimate.fit == Fit::Yes)
        return "It is very likely to fit.";
    if (estimate.fit == Fit::Tight)
        return "It is more likely to fit than not, but may run out of memory.";
    const auto surelyOverflows = [&](const StageEstimate& stage) { return stage.lowBytes > estimate.capacityBytes; };
    if (std::ranges::any_of(estimate.stages, surelyOverflows))
        return "It is almost certain to run out of memory.";
    return "It is more likely to run out of memory than to fit.";
}

std::string describeSpending(const Throughput& rate) {
    return fmt::format("{}{} tokens, {} GPU-hours{}", rate.isForSample ? "each " : "", abbreviated(rate.tokens),
                       describeGpuHours(rate.gpuHours), rate.cost ? ", costing " + grouped(*rate.cost) : "");
}

std::string describeFit(const Estimate& estimate) {
    constexpr std::array words{"Fits", "Tight", "Does not fit"};
    return fmt::format("{}: {:.1f} of {:.1f} GiB", words[size_t(estimate.fit)], estimate.fullest().totalBytes / gib,
                       estimate.capacityBytes / gib);
}

} // namespace meshplan
