#include "model/estimate/timeline.h"

#include "model/estimate/estimator.h"

namespace meshplan {

namespace {

/// Runs each rank's passes in their order, each as soon as its rank is free and its microbatch has arrived.
class Playback {
public:
    Playback(const Resolved& plan, std::vector<ChunkSeconds> durations, int microbatches)
        : m_plan(plan), m_durations(std::move(durations)), m_passesDone(microbatches), m_readyAt(microbatches),
          m_timeline{.stages = std::vector<std::vector<Timeline::Span>>(plan.pp), .microbatches = microbatches} {}

    Timeline play() {
        bool hasMoved = true;
        while (hasMoved) {
            hasMoved = false;
            for (int rank = 0; rank < m_plan.pp; ++rank)
                hasMoved = advance(rank) || hasMoved;
            for (int rank = m_plan.pp - 1; rank >= 0; --rank)
                hasMoved = advance(rank) || hasMoved;
        }
        const bool hasHung = std::ranges::min(m_passesDone) < passesOfOneMicrobatch();
        return hasHung ? Timeline() : m_timeline;
    }

private:
    /// It goes forward through every chunk, then back.
    [[nodiscard]] size_t passesOfOneMicrobatch() const { return 2 * m_durations.size(); }

    /// Returns whether the rank could run any pass.
    bool advance(int rank) {
        const Schedule schedule(m_plan, rank, m_timeline.microbatches);
        std::vector<Timeline::Span>& spans = m_timeline.stages[rank];
        const size_t spansBefore = spans.size();
        while (std::ssize(spans) < 2 * schedule.forwards()) {
            const Pass pass = schedule.pass(std::ssize(spans));
            const size_t chunk = size_t(pass.chunk) * m_plan.pp + rank;
            const size_t passesBefore = pass.forward ? chunk : passesOfOneMicrobatch() - 1 - chunk;
            if (m_passesDone[pass.microbatch] != passesBefore)
                break;
            const double start = std::max(m_readyAt[pass.microbatch], spans.empty() ? 0 : spans.back().end);
            const double end = start + (pass.forward ? m_durations[chunk].forward : m_durations[chunk].backward);
            spans.push_back({pass, start, end});
            m_readyAt[pass.microbatch] = end;
            m_timeline.seconds = std::max(m_timeline.seconds, end);
            ++m_passesDone[pass.microbatch];
        }
        return spans.size() > spansBefore;
    }

    const Resolved& m_plan;
    std::vector<ChunkSeconds> m_durations;
    std::vector<size_t> m_passesDone; ///< these two are by microbatch
    std::vector<double> m_readyAt;
    Timeline m_timeline;
};

} // namespace

Timeline playSchedule(const Plan& plan, const Site& site, int mostPasses) {
    Split split;
    if (!hasRankGrid(plan) || !split.assign(plan))
        return {};
    const int passesEach = 2 * plan.pp * plan.vp;
    const int rounds = std::max(1, mostPasses / passesEach / plan.pp);
    const int microbatches = std::min(plan.microbatches(), rounds * plan.pp);
    constexpr long long mostExcess = 40; // even one round of a deep pipeline may be too much to draw
    if (1LL * passesEach * microbatches > mostExcess * mostPasses)
        return {};

    const Resolved resolved = resolve(plan);
    Estimator estimator(resolved, site);
    estimator.prepare();
    std::vector<ChunkSeconds> durations;
    for (const Chunk& chunk : split.chunks())
        durations.push_back(estimator.chunkSeconds(chunk));
    return Playback(resolved, std::move(durations), microbatches).play();
}

} // namespace meshplan
