#pragma once

#include "model/job/job.h"
#include "model/plan/resolved.h"

namespace meshplan {

/// The job's folder: each step's Python and batch script, and what queues them. The same plan and profile always give
/// the same bytes. Throws an InputError if no job can be written for the plan.
std::vector<JobFile> renderJob(const Plan& plan, const Site& site);
/// The same for steps that are already written.
std::vector<JobFile> renderJob(const Job& job, const Resolved& plan, const Site& site);

} // namespace meshplan
