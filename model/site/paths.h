#pragma once

#include "model/site/site.h"

namespace meshplan {

/// A path on the cluster that a plan names, as the job sees it.
struct DataPath {
    const char* key;
    std::string path;
    bool written = false;
    bool isPrefix = false; ///< of a .bin and an .idx file
};

std::vector<DataPath> dataPaths(const Plan& plan);

/// Where that path lies outside the container, given the profile's mounts.
std::string hostPath(const Profile& profile, const std::string& path);

/// The folder to mount so that the job sees the path; empty if it needs none, "/" if none can be carried.
std::string mountFor(const Profile& profile, const DataPath& data);

/// The file, outside the container, in which a job notes the sizes that it saves checkpoints with; and its one line.
/// Empty if the checkpoints stay in the job's own folder, where no other plan resumes from them.
std::pair<std::string, std::string> checkpointNote(const Plan& plan, const Profile& profile);

/// One shell word for a path of the profile, in which ~/ is the home folder on the cluster.
std::string shellPath(const std::string& path);

} // namespace meshplan
