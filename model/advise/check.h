#pragma once

#include "model/estimate/estimate.h"
#include "model/plan/findings.h"

#include <stop_token>

namespace meshplan {

/// The whole answer for a plan: will it start, will it fit, how fast.
struct Verdict {
    bool valid = false;              ///< the target would start it, memory aside
    bool validButForRelease = false; ///< or would on its own release, so the figures hold
    std::optional<Estimate> estimate;
    std::vector<Issue> issues;

    /// The estimate of a plan that would start, or else null.
    [[nodiscard]] const Estimate* ifStarting() const { return valid && estimate ? &*estimate : nullptr; }
    [[nodiscard]] bool overflows() const { return estimate && estimate->fit == Fit::No; }
};

/// Takes microseconds, and leaves the issues without fixes.
Verdict check(const Plan& plan, const Site& site);
/// Gives each issue its fixes. For memory that means a search.
void addFixes(Verdict& verdict, const Plan& plan, const Site& site, const std::stop_token& stop = {});

/// "Fits: 63.1 of 79.2 GiB" and the like.
std::string describeFit(const Estimate& estimate);
/// A sentence on how likely the job is to run out of memory.
std::string describeOdds(const Estimate& estimate);
/// "1 T tokens, 15,053 GPU-hours" and the like, with the cost if there is a price.
std::string describeSpending(const Throughput& rate);

} // namespace meshplan
