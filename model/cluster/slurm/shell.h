#pragma once

#include "model/site/profile.h"

namespace meshplan {

/// Shell lines that put Slurm's commands on the PATH, if the profile's set-up lines are needed for that.
std::string slurmLoadingLines(const Profile& profile);

/// Defaults that the user keeps for Slurm's commands would hide jobs and partitions.
inline constexpr std::string_view slurmDefaultsOff =
    R"(unset "${!SQUEUE_@}" "${!SCANCEL_@}" "${!SINFO_@}" "${!SACCT_@}")";

} // namespace meshplan
