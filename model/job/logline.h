#pragma once

#include <optional>
#include <string_view>

namespace meshplan {

/// One training step, as a line of the log reports it.
struct LoggedStep {
    long long number = 0; ///< from 1
    double seconds = 0;
    double loss = 0;
    double reservedBytes = 0; ///< the peak so far; 0 if the log has none
};

/// What one line of a training log says.
struct LogLine {
    std::optional<LoggedStep> step;
    double reservedBytes = 0;
};

/// The number that follows `key` in `line`.
std::optional<double> numberAfter(std::string_view line, std::string_view key);
/// N, from a line with "iteration N/TOTAL".
std::optional<double> iterationIn(std::string_view line);

} // namespace meshplan
