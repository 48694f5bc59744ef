#pragma once

#include "model/job/job.h"
#include "model/plan/resolved.h"

namespace meshplan {

/// What follows #SBATCH in each line of a step's batch script.
Strings directivesOf(const Resolved& plan, const Site& site, const Step& step);

/// The option that asks for a GPU for each task; empty if the site takes none.
std::string gpuOption(const Profile& profile, const Resources& resources);

} // namespace meshplan
