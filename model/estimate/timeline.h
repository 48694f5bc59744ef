#pragma once

#include "model/layout/schedule.h"
#include "model/site/site.h"

namespace meshplan {

/// The schedule played out with estimated durations.
struct Timeline {
    struct Span {
        Pass pass;
        double start = 0;
        double end = 0;
    };

    std::vector<std::vector<Span>> stages;
    int microbatches = 0; ///< fewer than the plan's if the steady middle of a long step is left out
    double seconds = 0;
};

/// Empty if the plan has no layout, or a schedule that would hang. Holds about `mostPasses` passes at the most, unless
/// filling and draining the pipeline takes more.
Timeline playSchedule(const Plan& plan, const Site& site, int mostPasses);

} // namespace meshplan
