#pragma once

#include "model/cluster/slurm/jobfolder.h"

namespace meshplan::test {

/// The text of one file of the plan's job.
inline std::string fileOf(const Plan& plan, std::string_view name, const Profile& profile = {}) {
    const std::vector<JobFile> files = renderJob(plan, {profile});
    const auto file = std::ranges::find(files, name, &JobFile::name);
    return file == files.end() ? "" : file->text;
}

} // namespace meshplan::test
