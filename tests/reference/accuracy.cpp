#include "tests/reference/accuracy.h"

#include "model/blocks/slowdowns.h"
#include "model/estimate/calibrate.h"
#include "model/estimate/steprange.h"

#include <random>

namespace meshplan {
namespace {

using Set = Measurement::Set;

/// A mean in the making.
struct Tally {
    void add(double share) {
        sum += share;
        ++cases;
    }
    [[nodiscard]] Figure figure(std::string name, bool isBetterHigher = false) const {
        return {std::move(name), cases, cases > 0 ? 100 * sum / cases : 0, isBetterHigher};
    }

    double sum = 0;
    int cases = 0;
};

/// Of the pairs in a sweep that are more than 4 % apart.
Tally pairsInOrder(const std::vector<Measurement>& runs, const std::vector<double>& predicted) {
    Tally tally;
    for (size_t fast = 0; fast < runs.size(); ++fast) {
        if (runs[fast].sweep.empty() || predicted[fast] == 0)
            continue;
        for (size_t slow = 0; slow < runs.size(); ++slow) {
            if (runs[slow].sweep == runs[fast].sweep && runs[fast].measured > 1.04 * runs[slow].measured)
                tally.add(predicted[fast] > predicted[slow] ? 1 : 0);
        }
    }
    return tally;
}

} // namespace

std::vector<Figure> accuracy(const std::vector<Measurement>& runs, const Predictors& predictors) {
    std::array<std::array<Tally, 2>, 2> throughput; // by set, then dense or not
    Tally inRange;
    Tally memory;
    Tally engineMemory;
    double worstEngineMemory = 0;
    std::vector<double> predicted(runs.size());
    for (size_t i = 0; i < runs.size(); ++i) {
        const Measurement& run = runs[i];
        if (predictors[i] == nullptr)
            continue;
        predicted[i] = run.predict(*predictors[i]);
        const double error = std::abs(predicted[i] / run.measured - 1);
        if (run.set == Set::Memory) {
            memory.add(error);
        } else if (run.set == Set::EngineMemory) {
            engineMemory.add(error);
            worstEngineMemory = std::max(worstEngineMemory, error);
        } else if (!run.isWeak) {
            throughput[size_t(run.set)][isSparseOrHybrid(run.plan()) ? 1 : 0].add(error);
        }
        if (run.set == Set::Runs && !run.isWeak) {
            const StepRange range = stepRange(run.plan(), run.site, *predictors[i]);
            inRange.add(range.fastSeconds <= run.stepSeconds() && run.stepSeconds() <= range.slowSeconds ? 1 : 0);
        }
    }
    return {throughput[0][0].figure("NVIDIA's tables, dense"),
            throughput[0][1].figure("NVIDIA's tables, MoE and hybrid"),
            throughput[1][0].figure("Other runs, dense"),
            throughput[1][1].figure("Other runs, MoE and hybrid"),
            inRange.figure("Other runs inside the stated range", true),
            pairsInOrder(runs, predicted).figure("Pairs of layouts in order", true),
            memory.figure("Peak memory, published"),
            engineMemory.figure("Peak memory of generated jobs"),
            {"The worst of those", engineMemory.cases, 100 * worstEngineMemory}};
}

Figure errorAfterThreeRuns(const std::vector<Measurement>& runs, const Predictors& predictors) {
    constexpr size_t calibrating = 3;
    constexpr int draws = 12;
    std::map<std::string, std::vector<size_t>> clusters;
    for (size_t i = 0; i < runs.size(); ++i) {
        if (runs[i].set == Set::Runs && !runs[i].isWeak && predictors[i] != nullptr)
            clusters[runs[i].place + " " + runs[i].plan().gpu->id].push_back(i);
    }
    Tally tally;
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the figure has to repeat
    for (auto& [name, members] : clusters) {
        if (members.size() < 2 * calibrating)
            continue;
        for (int draw = 0; draw < draws; ++draw) {
            std::ranges::shuffle(members, random);
            std::vector<TimedPlan> timed;
            for (const size_t i : std::span(members).first(calibrating))
                timed.push_back({runs[i].plan(), runs[i].stepSeconds()});
            std::map<const Constants*, Calibration> calibrations;
            for (const size_t i : std::span(members).subspan(calibrating)) {
                Measurement run = runs[i];
                if (!calibrations.contains(predictors[i]))
                    calibrations[predictors[i]] = calibrate(timed, run.site.profile, {}, *predictors[i]);
                run.site.calibrations[run.plan().gpu->id] = calibrations.at(predictors[i]);
                tally.add(std::abs(run.predict(*predictors[i]) / run.measured - 1));
            }
        }
    }
    Figure figure = tally.figure("Other runs, after three at the site");
    figure.cases /= draws;
    return figure;
}

} // namespace meshplan
