#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// The optimizer's settings, the schedule and the validation in force: the plan's, then MLPerf's, then the recipe's.
struct Learning : Hyperparameters {
    explicit Learning(const Plan& plan);

    long long horizon; ///< the steps that the schedule and the data are laid out for
    RateSchedule schedule;
    int wsdDecaySteps = 0;
    long long evalInterval = 0;
    long long evalBatches = 0;
    std::optional<double> targetLoss;
};

/// The default warm-up is at most one part in this many of a run, and WSD's decay takes one.
inline constexpr int partsOfRun = 10;

/// The override that sets what one of the optimizer's keys would; null if there is none.
const TextMap::value_type* overrideInPlaceOf(const Plan& plan, std::string_view key);

} // namespace meshplan
