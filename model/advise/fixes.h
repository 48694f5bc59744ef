#pragma once

#include "model/plan/findings.h"
#include "model/site/site.h"

#include <stop_token>

namespace meshplan {

bool sameProblem(const Issue& a, const Issue& b);

/// Ways to be rid of `issue`, one of the plan's `issues`. Those that leave the fewest errors come first, and among them
/// the least disturbing. A label names every change to the training.
std::vector<Fix> fixesFor(const Plan& plan, const Site& site, const std::vector<Issue>& issues, const Issue& issue);

/// Ways to make a valid plan fit better on less memory, the safest and then the fastest first. This searches, so it can
/// take a moment.
std::vector<Fix> memoryFixes(const Plan& plan, const Site& site, const std::stop_token& stop = {});

} // namespace meshplan
