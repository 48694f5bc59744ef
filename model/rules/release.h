#pragma once

namespace meshplan {

/// The one error that stops a job but not its figures: no job can be written for the plan's release.
inline constexpr const char* releaseRule = "release";

} // namespace meshplan
