#pragma once

#include "model/estimate/estimate.h"
#include "model/plan/findings.h"

namespace meshplan {

inline constexpr std::string_view timeLimitRule = "time-limit";

/// A warning if, by the estimate, the jobs that the plan queues reach their time limit before their last step.
std::optional<Issue> timeLimitIssue(const Plan& plan, const Site& site, const Estimate& estimate);

/// A longer chain, or for a benchmark fewer steps: enough even at the slow end of the estimate's range.
std::vector<Fix> timeLimitFixes(const Plan& plan, const Site& site, const Estimate& estimate);

} // namespace meshplan
