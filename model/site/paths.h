#pragma once

#include "model/site/site.h"

namespace meshplan {

/// A path on the cluster that a plan names, as the job sees it.
struct DataPath {
    const char* key;
    std::string path;
    bool written = false;
    bool isPrefix = false; ///< of a .bin and an .idx file, unless it is a folder of raw text
};

std::vector<DataPath> dataPaths(const Plan& plan);

/// Where that path lies outside the container, given the profile's mounts.
std::string hostPath(const Profile& profile, const std::string& path);

/// The folder to mount so that the job sees the path; empty if it needs none, "/" if none can be carried.
std::string mountFor(const Profile& profile, const DataPath& data);

/// Why a job cannot use this path of a plan, as the end of a sentence; empty if it can.
std::string_view pathFault(std::string_view path);

/// One shell word for a path of the profile, in which ~/ is the home folder on the cluster.
std::string shellPath(const std::string& path);

} // namespace meshplan
