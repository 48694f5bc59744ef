#pragma once

#include <optional>
#include <string>

namespace meshplan {

/// Seconds of a time in any of Slurm's forms (so "4:00" is four minutes), or such as 4h30m, 90m or 2d. 0 means no
/// limit.
std::optional<long long> parseTimeLimit(std::string_view text);

/// H:M:S or D-H:M:S, the two forms that cannot be misread.
std::string formatTimeLimit(long long seconds);

} // namespace meshplan
