#include "model/search/search.h"

#include <atomic>
#include <future>

namespace meshplan {
namespace {

constexpr int mostGpus = 16384;

/// Powers of two, in GPUs up to one node and in nodes from there on.
std::vector<int> doublingCounts(int gpusPerNode) {
    std::vector<int> counts;
    for (int gpus = 1; gpus < gpusPerNode; gpus *= 2)
        counts.push_back(gpus);
    for (int gpus = gpusPerNode; gpus <= mostGpus; gpus *= 2)
        counts.push_back(gpus);
    return counts;
}

SearchResult bestOn(int gpus, Plan plan, const Site& site, SearchOptions options) {
    if (options.stop.stop_requested())
        return {};
    plan.givenGlobalBatch = int(std::min<long long>(plan.globalBatch(), 1 << 30));
    plan.givenGpus = gpus;
    options.top = 1;
    return search(plan, site, options);
}

/// One search for each core at a time, the largest first, since those take longest.
std::vector<SearchResult> bestOnEach(const std::vector<int>& counts, const Plan& plan, const Site& site,
                                     SearchOptions options) {
    const int lanes = std::clamp(int(std::thread::hardware_concurrency()), 1, options.mostThreads);
    options.mostThreads = 1;
    std::vector<SearchResult> results(counts.size());
    std::atomic<int> left = int(counts.size());
    const auto work = [&] {
        for (int index = --left; index >= 0; index = --left)
            results[index] = bestOn(counts[index], plan, site, options);
    };
    std::vector<std::future<void>> running(lanes);
    for (std::future<void>& lane : running)
        lane = std::async(std::launch::async, work);
    for (std::future<void>& lane : running)
        lane.get();
    return results;
}

void addTo(SearchResult& curve, const SearchResult& result) {
    curve.estimated += result.estimated;
    if (curve.best.empty() && curve.obstacle.empty())
        curve.obstacle = result.obstacle;
    curve.best.insert(curve.best.end(), result.best.begin(), result.best.end());
}

/// Between a count on which nothing fits and one on which something does, adds the fewest nodes that are enough.
void addFewestBetween(int tooFew, int enough, const Plan& plan, const Site& site, const SearchOptions& options,
                      SearchResult& curve) {
    constexpr int mostTries = 32;
    const int node = plan.gpusPerNode();
    const int stride = node * std::max(1, tooFew / node / mostTries);
    for (int gpus = tooFew + stride; gpus < enough && curve.best.empty(); gpus += stride)
        addTo(curve, bestOn(gpus, plan, site, options));
}

} // namespace

SearchResult searchScaling(const Plan& plan, const Site& site, const SearchOptions& options) {
    const std::vector<int> counts = doublingCounts(plan.gpusPerNode());
    const std::vector<SearchResult> results = bestOnEach(counts, plan, site, options);
    SearchResult curve;
    for (size_t index = 0; index < counts.size(); ++index) {
        const bool isFirstToFit = curve.best.empty() && !results[index].best.empty();
        if (isFirstToFit && counts[index] > plan.gpusPerNode())
            addFewestBetween(counts[index - 1], counts[index], plan, site, options, curve);
        addTo(curve, results[index]);
    }
    return curve;
}

} // namespace meshplan
