#pragma once

#include "model/job/job.h"

namespace meshplan {

/// Lists the other files as sha256sum does. That is how a later export tells hand edits.
JobFile checksumsOf(const std::vector<JobFile>& files);

/// Writes the files into `folder`, and removes those of an earlier export that this job lacks. Throws an InputError,
/// and writes nothing, rather than lose a file that a person wrote or edited, or change `source`, the plan's own file.
/// Returns sentences on what it kept or removed.
Strings exportJob(const std::vector<JobFile>& files, const Path& folder, const Path& source = {});

} // namespace meshplan
