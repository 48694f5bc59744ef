#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// What absent keys meant in format 1, where that differs today.
Json defaultsOfFormatOne(const Plan& plan);

/// A plan that was read from `file`, which is in format 1, with the same meaning in today's format.
Plan migratedFromFormatOne(Plan plan, const Json& file);

} // namespace meshplan
