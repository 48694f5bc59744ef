#pragma once

#include "model/estimate/estimate.h"
#include "model/search/space.h"

#include <stop_token>

namespace meshplan {

struct SearchOptions {
    int top = 10;
    Pins pins;
    bool exhaustive = false;      ///< estimate every valid layout, even those that provably cannot reach the top
    bool despiteObstacle = false; ///< list layouts even for a plan that cannot start whatever its layout
    std::stop_token stop;
    int mostThreads = 8;
};

struct Candidate {
    Plan plan;
    Fit fit = Fit::No;
    double tokensPerGpuSecond = 0;
    double peakBytes = 0;
    double stepSeconds = 0;
};

struct SearchResult {
    long long estimated = 0;     ///< layouts that got a full estimate
    std::vector<Candidate> best; ///< safe fits before tight ones, then fastest first
    std::string obstacle;        ///< an error that no layout can fix, if that is why there is none

    /// How many of the best are so close to the first that identical runs differ as much; 1 if it stands alone.
    [[nodiscard]] int tiedCount() const;
    /// A sentence if several are tied; otherwise empty.
    [[nodiscard]] std::string describeTie() const;
};

/// The best layouts for the plan's model, GPUs, precision, sequence length and global batch. Of the layouts that differ
/// only in vp, split and recompute, only the best is listed.
SearchResult search(const Plan& plan, const Site& site, const SearchOptions& options);

/// The best layout at each GPU count: the fewest on which anything fits, and each power of two in nodes from there on.
SearchResult searchScaling(const Plan& plan, const Site& site, const SearchOptions& options);

/// What a layout has besides its sizes: FSDP, recompute and the kind of split.
std::string describeExtras(const Plan& plan);

} // namespace meshplan
