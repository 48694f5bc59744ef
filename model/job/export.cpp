#include "model/job/export.h"

#include "model/base/errors.h"

namespace meshplan {

void exportJob(const std::vector<JobFile>& files, const Path& folder) {
    std::error_code ignored;
    const auto exists = [&](const std::string& name) { return std::filesystem::exists(folder / name, ignored); };
    const bool earlierExport = exists("plan.yaml") && exists("task.sh") && exists("submit.sh");
    for (const JobFile& file : files)
        if (!earlierExport && exists(file.name) && readText(folder / file.name) != file.text)
            throw InputError("{} already exists and is not from an earlier export; choose another folder",
                             (folder / file.name).string());
    makeFolder(folder);
    for (const JobFile& file : files)
        writeAtomically(folder / file.name, file.text, file.executable);
}

} // namespace meshplan
