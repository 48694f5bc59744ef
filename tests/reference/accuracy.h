#pragma once

#include "tests/reference/measurement.h"

namespace meshplan {

/// For each measurement, the constants that predict it; null where it is not judged.
using Predictors = std::vector<const Constants*>;

/// One line of the table of errors.
struct Figure {
    std::string name;
    int cases = 0;
    double percent = 0;
    bool isBetterHigher = false;
};

/// Mean errors of throughput and memory, the runs inside the stated range, and the order of layouts.
std::vector<Figure> accuracy(const std::vector<Measurement>& runs, const Predictors& predictors);

/// The mean error at a site after three of its other runs on the same GPU have calibrated it, over seeded draws.
Figure errorAfterThreeRuns(const std::vector<Measurement>& runs, const Predictors& predictors);

} // namespace meshplan
