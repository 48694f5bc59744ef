#include "model/search/search.h"

namespace meshplan {

SearchResult searchScaling(const Plan& plan, const Site& site, const SearchOptions& options) {
    constexpr int mostGpus = 16384;
    SearchOptions single = options;
    single.top = 1;
    SearchResult curve;
    const auto attempt = [&](int gpus) {
        Plan scaled = plan;
        scaled.givenGlobalBatch = int(std::min<long long>(plan.globalBatch(), 1 << 30));
        scaled.givenGpus = gpus;
        SearchResult result = options.stop.stop_requested() ? SearchResult() : search(scaled, site, single);
        curve.estimated += result.estimated;
        std::ranges::move(result.best, std::back_inserter(curve.best));
        return !result.best.empty();
    };
    const int node = plan.gpusPerNode();
    int previous = 0;
    for (int gpus = 1; gpus <= mostGpus; gpus = gpus < node ? std::min(2 * gpus, node) : 2 * gpus) {
        // Just below the first count that works, a number of nodes between two powers of two may work as well.
        const int stride = std::max(node, previous / node / 32 * node);
        if (attempt(gpus) && curve.best.size() == 1 && previous >= node)
            for (int between = previous + stride; between < gpus && !attempt(between);)
                between += stride;
        previous = gpus;
    }
    std::ranges::sort(curve.best, {}, [](const Candidate& candidate) { return candidate.plan.gpus(); });
    return curve;
}

} // namespace meshplan
