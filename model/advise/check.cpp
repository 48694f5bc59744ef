#include "model/advise/check.h"

#include "model/advise/fixes.h"
#include "model/rules/rules.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

constexpr std::string_view memoryRule = "memory";

void addMemoryIssues(const Plan& plan, const Estimate& estimate, std::vector<Issue>& issues) {
    const StageEstimate& stage = estimate.fullest();
    const std::string needs =
        fmt::format("{} needs about {:.1f} GiB ({:.1f} to {:.1f}), and the {} has {:.1f}.",
                    plan.pp > 1 ? fmt::format("Stage {}", estimate.fullestStage) : "Each GPU", stage.totalBytes / gib,
                    stage.lowBytes / gib, stage.highBytes / gib, plan.gpu->name, estimate.capacityBytes / gib);
    if (estimate.fit == Fit::No)
        issues.push_back({memoryRule, Severity::Error, {"recompute_layers", "micro_batch", "tp", "pp"}, needs});
    if (estimate.fit == Fit::Tight)
        issues.push_back({memoryRule, Severity::Warning, {"recompute_layers"}, "A tight fit. " + needs});
    // Measured peaks of dropless runs rose by up to 16 % as the router learned.
    if (estimate.fit != Fit::No && plan.model->has(Moe) && plan.routing == Routing::Natural && plan.ep > 1 &&
        stage.totalBytes * 1.16 > estimate.capacityBytes)
        issues.push_back({"moe-headroom",
                          Severity::Warning,
                          {},
                          fmt::format("Learned routing can crowd one GPU's experts and raise its memory by a sixth, "
                                      "but only {:.1f} GiB are spare.",
                                      std::max(0.0, estimate.capacityBytes - stage.totalBytes) / gib)});
}

} // namespace

Verdict check(const Plan& plan, const Site& site) {
    Verdict verdict{.estimate = estimate(plan, site), .issues = findIssues(plan, site)};
    verdict.valid = std::ranges::count(verdict.issues, Severity::Error, &Issue::severity) == 0;
    if (const Estimate* figures = verdict.ifStarting()) {
        addMemoryIssues(plan, *figures, verdict.issues);
        if (const Strings features = unmeasuredFeatures(plan); !features.empty())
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
    for (Issue& issue : verdict.issues)
        if (!stop.stop_requested())
            issue.fixes =
                issue.rule == memoryRule ? memoryFixes(plan, site, stop) : fixesFor(plan, site, verdict.issues, issue);
}

std::string describeSpending(const Throughput& rate) {
    return fmt::format("{} tokens, {} GPU-hours{}", abbreviated(rate.tokens),
                       rate.gpuHours < 10 ? fmt::format("{:.1f}", rate.gpuHours) : grouped(rate.gpuHours),
                       rate.cost ? ", costing " + grouped(*rate.cost) : "");
}

std::string describeFit(const Estimate& estimate) {
    constexpr std::array words{"Fits", "Tight", "Does not fit"};
    return fmt::format("{}: {:.1f} of {:.1f} GiB", words[size_t(estimate.fit)], estimate.fullest().totalBytes / gib,
                       estimate.capacityBytes / gib);
}

} // namespace meshplan
