#pragma once

#include "model/job/job.h"

namespace meshplan {

/// What follows #SBATCH in each line of a step's batch script.
Strings directivesOf(const Plan& plan, const Site& site, const Step& step);

} // namespace meshplan
