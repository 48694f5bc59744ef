#include "model/job/export.h"

#include "model/base/errors.h"
#include "model/plan/planfile.h"

namespace meshplan {
namespace {

constexpr const char* recordName = ".meshplan-export";

using Fingerprints = std::map<std::string, std::string>; ///< by file name

bool isPresent(const Path& path) {
    std::error_code unreachable; // writing there will name the cause
    return std::filesystem::exists(path, unreachable);
}

Fingerprints readRecord(const Path& folder) {
    Fingerprints record;
    if (!isPresent(folder / recordName))
        return record;
    for (const std::string& line : words(readText(folder / recordName), "\n"))
        if (const Strings parts = words(line, " "); parts.size() == 2)
            record[parts[1]] = parts[0];
    return record;
}

bool holdsSamePlan(const Path& path, const JobFile& file) {
    try {
        return file.name == "plan.yaml" && planText(readPlan(path)) == file.text;
    } catch (const InputError&) {
        return false;
    }
}

void requireUnedited(const Path& path, const Fingerprints& record) {
    const auto written = record.find(path.filename().string());
    if (written == record.end())
        throw InputError("{} already exists and is not from an earlier export; move it, or choose another folder",
                         path.string());
    if (written->second != fingerprintOfFile(path))
        throw InputError("{} was edited after the last export; move or delete it, or choose another folder",
                         path.string());
}

} // namespace

JobFile checksumsOf(const std::vector<JobFile>& files) {
    JobFile record{recordName};
    for (const JobFile& file : files)
        if (file.name != recordName)
            record.text += fmt::format("{}  {}\n", fingerprint(file.text), file.name);
    return record;
}

Strings exportJob(const std::vector<JobFile>& files, const Path& folder, const Path& source) {
    makeFolder(folder);
    const Fingerprints earlier = readRecord(folder);
    Strings notes;
    std::vector<const JobFile*> toWrite;
    for (const JobFile& file : files) {
        if (file.name == recordName) // it is written last
            continue;
        const Path path = folder / file.name;
        if (isPresent(path) && fingerprintOfFile(path) != fingerprint(file.text)) {
            if (holdsSamePlan(path, file)) {
                notes.push_back(fmt::format("Kept {}, which holds the same plan.", path.string()));
                continue;
            }
            if (std::error_code missing; std::filesystem::equivalent(path, source, missing))
                throw InputError("{} is the plan's own file, and the export would change it; put the changes into it "
                                 "first, or choose another folder",
                                 path.string());
            requireUnedited(path, earlier);
        }
        toWrite.push_back(&file);
    }

    std::vector<Path> stale;
    for (const Path& path : filesIn(folder)) {
        const std::string name = path.filename().string();
        if (std::ranges::contains(files, name, &JobFile::name))
            continue;
        const auto written = earlier.find(name);
        if (written != earlier.end() && written->second == fingerprintOfFile(path))
            stale.push_back(path);
        else if (written != earlier.end() || path.extension() == ".sbatch")
            notes.push_back(fmt::format("Kept {}, which is no part of this job.", path.string()));
    }

    for (const JobFile* file : toWrite)
        writeAtomically(folder / file->name, file->text, file->executable);
    for (const Path& path : stale) {
        if (std::error_code error; !std::filesystem::remove(path, error))
            throw StorageError("cannot remove {}: {}", path.string(), error.message());
        notes.push_back(fmt::format("Removed {} of the earlier export.", path.string()));
    }
    writeAtomically(folder / recordName, checksumsOf(files).text);
    return notes;
}

} // namespace meshplan
