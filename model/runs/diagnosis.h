#pragma once

#include "model/base/files.h"
#include "model/cluster/slurm/jobstate.h"

namespace meshplan {

/// Why the last attempt in a log failed. All is empty if the log shows no failure.
struct Diagnosis {
    std::string cause; ///< a name from causes(); empty if it is unknown
    std::string line;  ///< the first that shows the cause, else the first exception
    std::string node;  ///< whose hardware is at fault, if the log says which

    [[nodiscard]] bool isEmpty() const { return cause.empty() && line.empty(); }
    /// What the cause means, and what to do about it.
    [[nodiscard]] std::string advice() const;
};

/// One dead rank makes all others fail, so the earliest specific line wins over symptoms, and over Slurm's state.
Diagnosis diagnose(std::string_view log, const JobState& state, std::string_view reason);
/// The same for a file of any size, or for standard input as "-".
Diagnosis diagnoseFile(const Path& path);

/// Shell commands that print as much of the file $log as diagnose() needs, so that a long log stays on its cluster.
std::string commandsToShortenLog();

} // namespace meshplan
