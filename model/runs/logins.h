#pragma once

// Which profile reaches which run.

#include "model/runs/run.h"

namespace meshplan {

/// The runs that one login can reach, by a key that says which login. The key is empty for runs whose profile
/// cannot be read.
std::map<std::string, std::vector<Run>> byLogin(const std::vector<Run>& runs);
/// Whether this key of a profile is needed to reach Slurm.
bool isLoginField(const Field& field);
std::string loginOf(const Profile& profile);
/// Whether `profile` is the one that the run was submitted with, and still leads to the same host and user.
bool leadsTo(const Profile& profile, const Run& run);
/// The profile to reach a run with: the named one as it is now, if it still leads there, or else the run's own copy.
Profile profileFor(const Run& run);

} // namespace meshplan
