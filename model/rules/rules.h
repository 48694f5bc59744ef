#pragma once

#include "model/rules/findings.h"
#include "model/site/site.h"

#include <functional>

namespace meshplan {

/// Everything that the target or the site would refuse, errors first, and what merely costs speed. No fixes yet.
std::vector<Issue> findIssues(const Plan& plan, const Site& site);
int countErrors(const Plan& plan, const Site& site);

/// The part of countErrors() that parallel sizes, batches, splits and memory settings can change.
int countLayoutErrors(const Plan& plan);

/// The first error that some of the rules below report.
std::optional<Issue> firstError(const std::function<void(Findings&)>& rules);

// The rules, by subject. Each mirrors the source that its file names.
void checkSizes(const Plan& plan, Findings& findings);
void checkStages(const Plan& plan, Findings& findings);
void checkFeatures(const Plan& plan, Findings& findings);
void checkTrainers(const Plan& plan, Findings& findings);
void checkModel(const Plan& plan, Findings& findings);
void checkJob(const Plan& plan, Findings& findings);
void checkSite(const Plan& plan, const Site& site, Findings& findings);
void checkSpeed(const Plan& plan, const Site& site, Findings& findings);

} // namespace meshplan
