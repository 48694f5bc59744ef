#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkLayout(const Resolved& plan, Findings& findings) {
    checkSizes(plan, findings);
    checkStages(plan, findings);
    checkFeatures(plan, findings);
}

void checkAll(const Resolved& plan, const Site& site, Findings& findings) {
    checkLayout(plan, findings);
    checkJob(plan, findings);
    checkSite(plan, site, findings);
}

} // namespace

std::vector<Issue> findIssues(const Plan& plan, const Site& site) {
    std::vector<Issue> issues;
    Findings findings(&issues);
    const Resolved resolved = resolve(plan);
    checkAll(resolved, site, findings);
    if (findings.errors() == 0)
        checkSpeed(resolved, site, findings);
    std::ranges::stable_sort(issues, {}, &Issue::severity);
    return issues;
}

std::optional<Issue> firstError(const std::function<void(Findings&)>& rules) {
    std::vector<Issue> issues;
    Findings findings(&issues);
    rules(findings);
    const auto error = std::ranges::find(issues, Severity::Error, &Issue::severity);
    return error == issues.end() ? std::nullopt : std::optional(*error);
}

int countErrors(const Plan& plan, const Site& site) {
    Findings findings;
    checkAll(resolve(plan), site, findings);
    return findings.errors();
}

int countLayoutErrors(const Resolved& plan) {
    Findings findings;
    checkLayout(plan, findings);
    return findings.errors();
}

int countCutErrors(const Resolved& plan) {
    Findings findings;
    checkGrid(plan, findings);
    checkStages(plan, findings);
    checkFeatures(plan, findings);
    return findings.errors();
}

} // namespace meshplan
