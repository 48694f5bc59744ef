#pragma once

#include "model/job/python.h"
#include "model/plan/plan.h"

namespace meshplan {

/// For a model on its own recipe: the load balancing, which some recipes leave off because they are benchmarks.
void writeOwnRecipeBalancing(PythonScript& py, const std::string& config, const Plan& plan);

} // namespace meshplan
