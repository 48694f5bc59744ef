#pragma once

#include <string>
#include <vector>

namespace meshplan {

/// The steps of a training log, of NeMo 2 or Megatron-Bridge, read piece by piece.
class Progress {
public:
    struct Step {
        long long number = 0; ///< from 1
        double seconds = 0;
        double loss = 0;
        double reservedBytes = 0; ///< the peak so far; 0 if the log has none
    };

    /// A piece may end in the middle of a line.
    void read(std::string_view piece);

    [[nodiscard]] const std::vector<Step>& steps() const { return m_steps; }

    [[nodiscard]] double peakBytes() const { return m_peakBytes; }
    /// Nothing really trained, so the figures mean nothing.
    [[nodiscard]] bool isStandIn() const { return m_standIn; }
    /// The median, without the first steps, which warm up. 0 if there are too few.
    [[nodiscard]] double stepSeconds() const;

private:
    void readLine(std::string_view line);

    std::string m_unfinished;
    std::vector<Step> m_steps;

    double m_peakBytes = 0;
    bool m_standIn = false;
};

} // namespace meshplan
