#pragma once

#include "model/job/logline.h"

#include <string>
#include <vector>

namespace meshplan {

/// The steps of a training log, of any target, read piece by piece.
class Progress {
public:
    /// A piece may end in the middle of a line.
    void read(std::string_view piece);

    [[nodiscard]] const std::vector<LoggedStep>& steps() const { return m_steps; }

    [[nodiscard]] double peakBytes() const { return m_peakBytes; }
    /// Nothing really trained, so the figures mean nothing.
    [[nodiscard]] bool isStandIn() const { return m_standIn; }
    /// The median, without the first steps, which warm up. 0 if there are too few.
    [[nodiscard]] double stepSeconds() const;

private:
    void readLine(std::string_view line);

    std::string m_unfinished;
    std::vector<LoggedStep> m_steps;

    double m_peakBytes = 0;
    bool m_standIn = false;
};

} // namespace meshplan
