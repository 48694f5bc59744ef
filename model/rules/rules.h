#pragma once

#include "model/plan/findings.h"
#include "model/plan/resolved.h"
#include "model/site/site.h"

#include <functional>

namespace meshplan {

/// Everything that the target or the site would refuse, errors first, and what merely costs speed. No fixes yet.
std::vector<Issue> findIssues(const Plan& plan, const Site& site);
int countErrors(const Plan& plan, const Site& site);

/// The part of countErrors() that parallel sizes, batches, splits and memory settings can change.
int countLayoutErrors(const Resolved& plan);

/// The part of that which pp, vp, the split and recomputing can change.
int countCutErrors(const Resolved& plan);

/// The first error that some of the rules below report.
std::optional<Issue> firstError(const std::function<void(Findings&)>& rules);

// The rules, by subject. Each mirrors the source that its file names.
void checkSizes(const Resolved& plan, Findings& findings);
void checkGrid(const Resolved& plan, Findings& findings); ///< a part of checkSizes()
void checkStages(const Resolved& plan, Findings& findings);
void checkFeatures(const Resolved& plan, Findings& findings);
void checkGraphs(const Resolved& plan, Findings& findings);
void checkModel(const Resolved& plan, Findings& findings);
void checkLearning(const Resolved& plan, Findings& findings);
void checkJob(const Resolved& plan, Findings& findings);
void reportUnused(const Resolved& plan, Findings& findings);
void checkSite(const Resolved& plan, const Site& site, Findings& findings);
void checkSpeed(const Resolved& plan, const Site& site, Findings& findings);

} // namespace meshplan
