#pragma once

#include "model/plan/findings.h"
#include "model/site/site.h"

#include <stop_token>

namespace meshplan {

/// Changes to the plan that address the cause of a failure, where any do. This may search.
std::vector<Fix> fixesForFailure(std::string_view cause, const Plan& plan, const Site& site,
                                 const std::stop_token& stop = {});

} // namespace meshplan
