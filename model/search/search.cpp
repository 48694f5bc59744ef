#include "model/search/search.h"

#include "model/estimate/estimator.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"

#include <atomic>
#include <deque>
#include <future>
#include <mutex>
#include <queue>

namespace meshplan {
namespace {

/// A layout and its figures, without the cost of a whole Plan.
struct Found {
    Shape shape;
    int pp = 1;
    const Cut* cut = nullptr; ///< null for the plan that the search started from
    size_t modules = 0;
    int recomputeLayers = 0;
    Fit fit = Fit::No;
    double speed = 0;
    double peakBytes = 0;
    double stepSeconds = 0;

    void take(const Estimate& estimate) {
        fit = estimate.fit;
        speed = estimate.tokensPerGpuSecond;
        peakBytes = estimate.fullest().totalBytes;
        stepSeconds = estimate.stepSeconds;
    }
    [[nodiscard]] bool beats(const Found& other) const {
        return std::tie(fit, other.speed, peakBytes, shape, pp) <
               std::tie(other.fit, speed, other.peakBytes, other.shape, other.pp);
    }
};

/// What the workers have found, and the speed that a layout needs to enter the top.
class Ranking {
public:
    explicit Ranking(size_t top) : m_top(top) {}

    [[nodiscard]] double entrySpeed() const { return m_entrySpeed.load(std::memory_order_relaxed); }

    void add(const Found& found) {
        const std::scoped_lock lock(m_mutex);
        m_found.push_back(found);
        if (found.fit != Fit::Yes || found.cut == nullptr)
            return;
        m_safeSpeeds.push(found.speed);
        if (m_safeSpeeds.size() > m_top)
            m_safeSpeeds.pop();
        if (m_safeSpeeds.size() == m_top)
            m_entrySpeed = m_safeSpeeds.top();
    }

    std::vector<Found> best() {
        std::ranges::stable_sort(m_found, &Found::beats);
        std::set<std::pair<Shape, int>> families;
        std::vector<Found> kept;
        for (const Found& found : m_found)
            if (kept.size() < m_top && families.emplace(found.shape, found.pp).second)
                kept.push_back(found);
        return kept;
    }

private:
    size_t m_top;
    std::mutex m_mutex;
    std::vector<Found> m_found;
    std::priority_queue<double, std::vector<double>, std::greater<>> m_safeSpeeds;
    std::atomic<double> m_entrySpeed = 0;
};

/// One thread's share of a search. Every shortcut here rests on two facts that tests hold the estimator to: recomputing
/// never speeds a layout up, and recomputing more never takes more memory, workspace aside.
class Worker {
public:
    Worker(const Space& space, const Site& site, Ranking& ranking, bool prune)
        : m_space(space), m_site(site), m_ranking(ranking), m_prune(prune), m_plan(space.start),
          m_estimators(space.moduleSets.size()), m_prepared(space.moduleSets.size()) {}

    long long estimated = 0;

    /// The most that any layout of this shape can reach; 0 if it has none.
    double bound(const Shape& shape) {
        enter(shape);
        const auto batch = std::exchange(m_plan.givenGlobalBatch, std::nullopt);
        const bool reachable =
            std::ranges::any_of(m_space.cuts, [&](const auto& entry) { return divides(entry.first, *batch); });
        m_plan.pp = 1;
        Cut().applyTo(m_plan);
        Findings findings;
        if (reachable)
            checkSizes(m_plan, findings);
        m_plan.givenGlobalBatch = batch;
        return reachable && findings.errors() == 0 ? estimator(0).mostTokensPerGpuSecond() : 0;
    }

    void explore(const Shape& shape) {
        enter(shape);
        for (const auto& [pp, cuts] : m_space.cuts) {
            if (!divides(pp, *m_plan.givenGlobalBatch) || (m_prune && estimator(0).overflowsAtRest()))
                continue;
            m_best = {};
            for (const Cut& cut : cuts)
                exploreCut(cut);
            if (m_best.fit != Fit::No)
                m_ranking.add(m_best);
        }
    }

private:
    void enter(const Shape& shape) {
        m_shape = shape;
        shape.applyTo(m_plan);
        m_plan.settle();
        m_prepared.assign(m_prepared.size(), false);
        recompute(0, m_space.leastRecomputeLayers);
    }

    /// Sets pp, and says whether the GPUs and the batch can be shared out with it.
    bool divides(int pp, long long batch) {
        m_plan.pp = pp;
        return hasRankGrid(m_plan) && batch % (1LL * m_plan.microBatch * m_plan.dp()) == 0 && pp <= m_plan.mostStages();
    }

    void recompute(size_t modules, int layers) {
        if (std::exchange(m_modules, modules) != modules)
            m_plan.recomputeModules = m_space.moduleSets[modules];
        m_plan.recomputeLayers = layers;
    }

    Estimator& estimator(size_t modules) {
        Estimator& chosen =
            m_estimators[modules] ? *m_estimators[modules] : m_estimators[modules].emplace(m_plan, m_site);
        if (!m_prepared[modules]) {
            recompute(modules, m_plan.recomputeLayers);
            chosen.prepare();
            m_prepared[modules] = true;
        }
        return chosen;
    }

    [[nodiscard]] bool isHopeless(double speed) const {
        return m_prune && speed < std::max(m_ranking.entrySpeed(), m_best.fit == Fit::Yes ? m_best.speed : 0);
    }

    /// Whether a cut is too slow with these modules recomputed, whatever its memory. The cheaper bound goes first.
    bool isHopeless(const Cut& cut, size_t modules) {
        return m_prune && (isHopeless(estimator(modules).mostTokensPerGpuSecond()) ||
                           isHopeless(estimator(modules).mostTokensPerGpuSecond(cut.split)));
    }

    /// Nothing if the rules refuse it. bound() has checked the shape.
    std::optional<Fit> attempt(const Cut& cut, size_t modules, int layers) {
        recompute(modules, layers);
        if (countCutErrors(m_plan) > 0)
            return std::nullopt;
        const Estimate* estimate =
            m_prune ? estimator(modules).finishIfFitting(cut.split) : &estimator(modules).finish(cut.split);
        if (estimate == nullptr)
            return Fit::No;
        ++estimated;
        Found found{m_shape, m_plan.pp, &cut, modules, layers};
        found.take(*estimate);
        if (found.beats(m_best))
            m_best = found;
        return found.fit;
    }

    void exploreCut(const Cut& cut) {
        cut.applyTo(m_plan);
        if (isHopeless(cut, 0))
            return;
        const int least = m_space.leastRecomputeLayers;
        const int most = std::min(m_space.mostRecomputeLayers, cut.deepestChunk);
        const std::optional<Fit> plain = attempt(cut, 0, least);
        if (!plain || (m_prune && plain == Fit::Yes))
            return;
        if (!m_prune) {
            for (int layers = least + 1; layers <= most; ++layers)
                attempt(cut, 0, layers);
        } else if (const std::optional<Fit> full = most > least ? attempt(cut, 0, most) : std::nullopt) {
            if (most == cut.deepestChunk && estimator(0).overflowsWithoutWorkspace())
                return;
            // The last layer brings workspace of its own, so the fewest that fit are sought among the others.
            const bool canBeSafe = full == Fit::Yes || attempt(cut, 0, most - 1) == Fit::Yes;
            const Fit wanted = canBeSafe ? Fit::Yes : Fit::Tight;
            for (int low = least + 1, high = most - 1; low <= high;) {
                const int middle = (low + high) / 2;
                if (attempt(cut, 0, middle) <= wanted)
                    high = middle - 1;
                else
                    low = middle + 1;
            }
        }
        exploreModules(cut);
    }

    /// The last set saves the most memory, so where it overflows the others need no look.
    void exploreModules(const Cut& cut) {
        const size_t last = m_space.moduleSets.size() - 1;
        if (last == 0 || (attempt(cut, last, 0) == Fit::No && m_prune && estimator(last).overflowsWithoutWorkspace()))
            return;
        for (size_t modules = 1; modules < last; ++modules)
            if (!isHopeless(cut, modules))
                attempt(cut, modules, 0);
    }

    const Space& m_space;
    const Site& m_site;
    Ranking& m_ranking;
    bool m_prune;
    Resolved m_plan;
    Shape m_shape;
    size_t m_modules = 0;
    std::vector<std::optional<Estimator>> m_estimators; ///< one for each set of recomputed modules
    std::vector<bool> m_prepared;
    Found m_best; ///< of the current shape and pp
};

/// Calls `work(worker, index)` for each index below `count`, in rising order across the workers.
template <typename Work>
void share(std::deque<Worker>& workers, size_t count, const std::stop_token& stop, Work work) {
    std::atomic<size_t> next = 0;
    const auto loop = [&](Worker& worker) {
        for (size_t index = next++; index < count && !stop.stop_requested(); index = next++)
            work(worker, index);
    };
    std::vector<std::future<void>> others;
    for (size_t i = 1; i < workers.size(); ++i)
        others.push_back(std::async(std::launch::async, loop, std::ref(workers[i])));
    loop(workers.front());
    for (auto& other : others)
        other.get();
}

Plan planOf(const Found& found, const Space& space) {
    Plan plan = space.start;
    found.shape.applyTo(plan);
    plan.pp = found.pp;
    found.cut->applyTo(plan);
    plan.recomputeModules = space.moduleSets[found.modules];
    plan.recomputeLayers = found.recomputeLayers;
    return plan;
}

bool obeys(const Plan& plan, const Pins& pins) {
    return std::ranges::all_of(planTable().fields(), [&](const Field& field) {
        const std::string key(field.key);
        return field.kind != Kind::Integer || !pins.has(key) || pins.values().contains(key) ||
               pins.allows(key, planTable().effective(plan, key));
    });
}

} // namespace

int SearchResult::tiedCount() const {
    const double tieShare = builtInConstants().at("tie");
    return int(std::ranges::count_if(best, [&](const Candidate& candidate) {
        return candidate.fit == best.front().fit && candidate.stepSeconds <= (1 + tieShare) * best.front().stepSeconds;
    }));
}

std::string SearchResult::describeTie() const {
    const int tied = tiedCount();
    if (tied < 2)
        return "";
    return fmt::format("The first {} are a tie: they lie within {:.0f} %, which only a benchmark can settle.", tied,
                       100 * builtInConstants().at("tie"));
}

std::string describeExtras(const Plan& plan) {
    Strings extras;
    for (const auto& [used, text] : std::initializer_list<std::pair<bool, std::string>>{
             {plan.fsdp, "FSDP"},
             {plan.recomputeLayers > 0, "recompute " + counted(plan.recomputeLayers, "layer")},
             {!plan.recomputeModules.empty(),
              "recompute " + replaced(plainText(plan.recomputeModules.names()), ", ", " + ")},
             {plan.offloadLayers > 0, "offload " + counted(plan.offloadLayers, "layer")},
             {plan.layout.isSet(), plan.layout.isAuto() ? "balanced stages" : "own layout"},
             {plan.embeddingInSplit || plan.lossInSplit, "ends count as layers"},
             {plan.isUneven(), "uneven ends"}})
        if (used)
            extras.push_back(text);
    return plainText(extras);
}

SearchResult search(const Plan& plan, const Site& site, const SearchOptions& options) {
    const Space space(plan, options.pins);
    const auto beyondLayouts = [&](Findings& findings) {
        Plan start = space.start;
        start.givenRelease = start.knownRelease().tag; // any release can be searched, even one without a job
        const Resolved resolved = resolve(start);
        checkJob(resolved, findings);
        checkSite(resolved, site, findings);
    };
    if (const std::optional<Issue> obstacle = options.despiteObstacle ? std::nullopt : firstError(beyondLayouts))
        return {.obstacle = obstacle->message};

    Ranking ranking(options.top);
    SearchResult result;
    Plan own = changed(plan, options.pins.values());
    if (own.globalBatch() == space.start.globalBatch() && obeys(own, options.pins) &&
        countLayoutErrors(resolve(own)) == 0) {
        Found found{{own.tp, own.cp, own.ep, own.architecture().experts > 0 ? own.etp() : 1, own.microBatch, own.fsdp},
                    own.pp};
        if (const auto figures = estimate(own, site); figures && figures->fit != Fit::No) {
            found.take(*figures);
            ranking.add(found);
        }
        ++result.estimated;
    }

    std::deque<Worker> workers;
    constexpr size_t shapesWorthAThread = 2000;
    const size_t cores = std::max(1U, std::thread::hardware_concurrency());
    const size_t threads = std::min({space.shapes.size() / shapesWorthAThread + 1, cores, size_t(options.mostThreads)});
    for (size_t i = 0; i < threads; ++i)
        workers.emplace_back(space, site, ranking, !options.exhaustive);
    // The most promising shapes go first, so that the top fills early and rules most of the others out.
    std::vector<std::pair<double, size_t>> bounds(space.shapes.size());
    share(workers, bounds.size(), options.stop,
          [&](Worker& worker, size_t i) { bounds[i] = {worker.bound(space.shapes[i]), i}; });
    std::erase_if(bounds, [](const auto& bound) { return bound.first == 0; });
    std::ranges::sort(bounds, std::greater<>());
    share(workers, bounds.size(), options.stop, [&](Worker& worker, size_t i) {
        if (options.exhaustive || bounds[i].first >= ranking.entrySpeed())
            worker.explore(space.shapes[bounds[i].second]);
    });

    for (const Worker& worker : workers)
        result.estimated += worker.estimated;
    for (const Found& found : ranking.best())
        result.best.push_back({found.cut != nullptr ? planOf(found, space) : own, found.fit, found.speed,
                               found.peakBytes, found.stepSeconds});
    return result;
}

} // namespace meshplan
