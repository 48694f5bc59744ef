#pragma once

#include "model/estimate/estimate.h"

namespace meshplan {

/// One real run, and the figure that it gave.
struct Measurement {
    enum class Set : std::uint8_t { Published, Sweep, Memory };

    Set set = Set::Published;
    std::string label;
    Plan plan;
    double measured = 0; ///< tokens/s/GPU, or peak allocated GiB of `rank`
    int rank = 0;
    std::string pair; ///< its model and GPU: near copies, which are held out together
    std::string sweep;
    bool firm = true; ///< a sweep that ran on the GPU it names, with known settings

    [[nodiscard]] double predict(const Constants& constants) const;
};

std::vector<Measurement> measurements();

struct ErrorSummary {
    int count = 0;
    double mean = 0;
    double worst = 0;
    double fourInFive = 0;
};

struct RankingSummary {
    int pairs = 0;
    double rightOrder = 0; ///< of the pairs that are more than 4 % apart
    double regret = 0;     ///< how much slower than the best our pick is, on average
};

struct Accuracy {
    ErrorSummary dense;
    ErrorSummary moe; ///< with hybrids
    ErrorSummary memory;
    ErrorSummary simumax;
    RankingSummary firmSweeps;
    RankingSummary otherSweeps;
};

/// `predicted` has one figure for each measurement.
Accuracy accuracy(const std::vector<Measurement>& runs, const std::vector<double>& predicted);

} // namespace meshplan
