#include "model/estimate/timeline.h"

#include "model/estimate/estimator.h"

namespace meshplan {

Timeline playSchedule(const Plan& plan, const Site& site, int mostPasses) {
    Split split;
    if (!hasRankGrid(plan) || !split.assign(plan))
        return {};
    Estimator estimator(plan, site);
    estimator.prepare(plan);
    const int chunks = plan.pp * plan.vp;
    std::vector<std::pair<double, double>> durations;
    for (const Chunk& chunk : split.chunks())
        durations.push_back(estimator.chunkSeconds(plan, chunk));

    Timeline timeline;
    timeline.microbatches = std::min(plan.microbatches(), std::max(1, mostPasses / (2 * chunks) / plan.pp) * plan.pp);
    const size_t steps = 2 * size_t(chunks); // one microbatch goes forward through every chunk, then back
    if (steps * timeline.microbatches > 40 * size_t(mostPasses))
        return {};
    timeline.stages.resize(plan.pp);
    std::vector<size_t> nextStep(timeline.microbatches);
    std::vector<double> readyAt(timeline.microbatches);
    size_t left = steps * timeline.microbatches;
    for (bool progress = true; progress;) {
        progress = false;
        for (int turn = 0; turn < 2 * plan.pp; ++turn) { // down the pipeline, then up
            const int rank = turn < plan.pp ? turn : 2 * plan.pp - 1 - turn;
            const Schedule schedule(plan, rank, timeline.microbatches);
            auto& spans = timeline.stages[rank];
            while (std::ssize(spans) < 2 * schedule.forwards()) {
                const Pass pass = schedule.pass(std::ssize(spans));
                const size_t position = size_t(pass.chunk) * plan.pp + rank;
                if (nextStep[pass.microbatch] != (pass.forward ? position : steps - 1 - position))
                    break;
                const double start = std::max(readyAt[pass.microbatch], spans.empty() ? 0 : spans.back().end);
                spans.push_back(
                    {pass, start, start + (pass.forward ? durations[position].first : durations[position].second)});
                timeline.seconds = std::max(timeline.seconds, readyAt[pass.microbatch] = spans.back().end);
                ++nextStep[pass.microbatch];
                --left;
                progress = true;
            }
        }
    }
    return left == 0 ? timeline : Timeline{};
}

} // namespace meshplan
