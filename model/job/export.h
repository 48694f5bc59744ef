#pragma once

#include "model/job/job.h"

namespace meshplan {

/// Writes the files into `folder`, and removes those of an earlier export that this job lacks. Throws an InputError,
/// and writes nothing, rather than lose a file that a person wrote or edited, or change `source`, the plan's own file.
/// Returns sentences on what it kept or removed.
Strings exportJob(const std::vector<JobFile>& files, const Path& folder, const Path& source = {});

} // namespace meshplan
