#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkLayout(const Plan& plan, Findings& findings) {
    checkSizes(plan, findings);
    checkStages(plan, findings);
    checkFeatures(plan, findings);
}

void checkAll(const Plan& plan, const Site& site, Findings& findings) {
    checkLayout(plan, findings);
    checkJob(plan, findings);
    checkSite(plan, site, findings);
}

} // namespace

void Findings::add(Severity severity, const char* rule, Keys fields, const char* message, fmt::format_args args) {
    m_errors += severity == Severity::Error ? 1 : 0;
    if (m_issues != nullptr)
        m_issues->push_back({rule, severity, {fields.begin(), fields.end()}, fmt::vformat(message, args)});
}

std::vector<Issue> findIssues(const Plan& plan, const Site& site) {
    std::vector<Issue> issues;
    Findings findings(&issues);
    checkAll(plan, site, findings);
    if (findings.errors() == 0)
        checkSpeed(plan, site, findings);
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
    checkAll(plan, site, findings);
    return findings.errors();
}

int countLayoutErrors(const Plan& plan) {
    Findings findings;
    checkLayout(plan, findings);
    return findings.errors();
}

} // namespace meshplan
