#pragma once

#include "model/job/job.h"

namespace meshplan {

/// Writes the files into `folder`. Refuses to replace files that are not part of an earlier export.
void exportJob(const std::vector<JobFile>& files, const Path& folder);

} // namespace meshplan
