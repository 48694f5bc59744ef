#include "model/cluster/slurm/shell.h"

#include <fmt/ranges.h>

namespace meshplan {

std::string slurmLoadingLines(const Profile& profile) {
    if (profile.setup.empty())
        return "";
    return "command -v sbatch >/dev/null || eval " + shellQuoted(fmt::to_string(fmt::join(profile.setup, "\n")));
}

} // namespace meshplan
