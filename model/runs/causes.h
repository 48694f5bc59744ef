#pragma once

#include "model/cluster/slurm/jobstate.h"

#include <optional>
#include <vector>

namespace meshplan {

/// What a line of this kind proves.
enum class Evidence : std::uint8_t {
    Cause,
    Interruption, ///< Slurm ended the attempt, and may start another in the same log
    Symptom,      ///< the death of one rank also makes all others say this
};

/// A kind of failure.
struct Cause {
    std::string_view name; ///< stored in the history and printed as JSON, so it never changes
    std::string_view advice;
    std::vector<std::string_view> patterns; ///< each valid for both grep -E and PCRE
    Evidence evidence = Evidence::Cause;
    bool blamesNode = false;             ///< the hardware of one node is at fault
    std::optional<JobState::Kind> state; ///< that shows it without any log
};

inline constexpr std::string_view gpuMemoryCause = "GPU memory";
inline constexpr std::string_view fragmentationCause = "fragmented GPU memory";
inline constexpr std::string_view noLogFolderCause = "no log folder";
inline constexpr std::string_view tensorOverlapCause = "tensor overlap unsupported";
inline constexpr std::string_view timeLimitCause = "time limit";

/// Of those that match one line, the first counts.
const std::vector<Cause>& causes();
/// Null if there is none of that name.
const Cause* findCause(std::string_view name);

} // namespace meshplan
