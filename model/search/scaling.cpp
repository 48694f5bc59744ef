#include "model/base/text.h"
#include "model/search/search.h"

#include <future>

namespace meshplan {

SearchResult searchScaling(const Plan& plan, const Site& site, const SearchOptions& options) {
    constexpr int mostGpus = 16384;
    SearchOptions single = options;
    single.top = 1;
    SearchResult curve;
    const auto searchAt = [&](int gpus) {
        Plan scaled = plan;
        scaled.givenGlobalBatch = int(std::min<long long>(plan.globalBatch(), 1 << 30));
        scaled.givenGpus = gpus;
        return options.stop.stop_requested() ? SearchResult() : search(scaled, site, single);
    };
    const auto take = [&](SearchResult result) {
        curve.estimated += result.estimated;
        if (curve.best.empty() && curve.obstacle.empty())
            curve.obstacle = result.obstacle;
        std::ranges::move(result.best, std::back_inserter(curve.best));
        return !result.best.empty();
    };
    const int node = plan.gpusPerNode();
    std::map<int, std::future<SearchResult>> doublings;
    for (int gpus = 1; gpus <= mostGpus; gpus = gpus < node ? std::min(2 * gpus, node) : 2 * gpus)
        doublings[gpus] = std::async(std::launch::async, searchAt, gpus);
    for (int previous = 0; auto& [gpus, result] : doublings) {
        // Just below the first count that works, a number of nodes between two powers of two may work as well.
        const int stride = std::max(node, previous / node / 32 * node);
        if (take(result.get()) && curve.best.size() == 1 && previous >= node)
            for (int between = previous + stride; between < gpus && !take(searchAt(between));)
                between += stride;
        previous = gpus;
    }
    std::ranges::sort(curve.best, {}, [](const Candidate& candidate) { return candidate.plan.gpus(); });
    return curve;
}

} // namespace meshplan
