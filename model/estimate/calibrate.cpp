#include "model/estimate/calibrate.h"

#include "model/base/numbers.h"
#include "model/blocks/slowdowns.h"
#include "model/estimate/fixedlayout.h"

#include <Eigen/Cholesky>

#include <cmath>

namespace meshplan {
namespace {

/// Beyond this many spreads, a run or a prior pulls no harder. So one odd run among several counts for little, and a
/// large miss goes to the lag that is least certain, not to all of them.
constexpr double runPullLimit = 3;
constexpr double priorPullLimit = 1;

double weightOf(double spreads, double pullLimit) {
    return 1 / std::hypot(1, spreads / pullLimit);
}

/// Gauss-Newton on the deviations of a Calibration.
class Calibrator {
public:
    Calibrator(const std::vector<TimedPlan>& runs, const Profile& profile, const std::optional<MeasuredRates>& measured,
               const Constants& constants)
        : m_constants(constants), m_site{profile}, m_calibration(m_site.calibrations[runs.front().plan.gpu->id]) {
        m_calibration.measured = measured;
        for (const TimedPlan& run : runs)
            add(run);
    }

    Calibration solve() {
        if (m_runs.empty())
            return m_calibration;
        constexpr int mostRounds = 25;
        constexpr double settledStep = 0.02;
        constexpr double longestStep = 1.5;
        const Eigen::Index count = std::ssize(m_calibration.deviations);
        Eigen::Map<Eigen::VectorXd> deviations(m_calibration.deviations.data(), count);
        Eigen::MatrixXd curvature;
        for (int round = 0; round < mostRounds; ++round) {
            const Eigen::VectorXd priorWeights =
                deviations.unaryExpr([](double deviation) { return weightOf(deviation, priorPullLimit); });
            curvature = priorWeights.asDiagonal();
            Eigen::VectorXd gradient = priorWeights.cwiseProduct(deviations);
            for (const Run& run : m_runs) {
                const double miss = missOf(run);
                const Eigen::VectorXd slopes = slopesOf(run, miss);
                curvature += weightOf(miss, runPullLimit) * slopes * slopes.transpose();
                gradient += weightOf(miss, runPullLimit) * miss * slopes;
            }
            const Eigen::VectorXd step = curvature.llt().solve(gradient);
            const double length = step.lpNorm<Eigen::Infinity>();
            if (length < settledStep)
                break;
            deviations -= step * std::min(round < mostRounds / 2 ? 1 : 0.5, longestStep / length);
        }
        const Eigen::MatrixXd covariance = curvature.llt().solve(Eigen::MatrixXd::Identity(count, count));
        m_calibration.covariance.assign(covariance.data(), covariance.data() + covariance.size());
        meetEachWorkload();
        m_calibration.runs = int(m_runs.size());
        std::vector<double> factors;
        factors.reserve(m_runs.size());
        for (const Run& run : m_runs)
            factors.push_back(secondsOf(run.layout) / run.plainSeconds);
        m_calibration.typicalFactor = median(factors);
        const Slowdowns slowdowns(m_runs.front().layout.plan(), m_site, m_constants);
        for (size_t lag = 0; lag < lagCount; ++lag)
            m_calibration.slowdowns[lag] = slowdowns[Lag(lag)];
        return m_calibration;
    }

private:
    struct Run {
        FixedLayout layout;
        double measuredSeconds;
        double plainSeconds;
        double spread;   ///< of the logarithm of its time, for reasons that no other run shares
        size_t workload; ///< its place among the deviations
    };

    void add(const TimedPlan& run) {
        std::optional<FixedLayout> layout = FixedLayout::of(run.plan);
        if (!layout)
            return;
        Strings& workloads = m_calibration.workloads;
        const std::string workload = workloadOf(run.plan);
        const size_t place = std::ranges::find(workloads, workload) - workloads.begin();
        if (place == workloads.size()) {
            workloads.push_back(workload);
            m_calibration.deviations.push_back(0);
        }
        const double plainSeconds = secondsOf(*layout);
        const double spread = m_constants.at(isSparseOrHybrid(run.plan) ? "spread.layout.moe" : "spread.layout.dense");
        m_runs.push_back({std::move(*layout), run.stepSeconds, plainSeconds, spread, lagCount + place});
    }

    /// The priors leave a little of each miss, but a plan that has run should be estimated at what it took.
    void meetEachWorkload() {
        std::map<size_t, std::vector<double>> corrections;
        for (const Run& run : m_runs) {
            const double miss = missOf(run);
            corrections[run.workload].push_back(miss / slopesOf(run, miss)[Eigen::Index(run.workload)]);
        }
        for (const auto& [workload, ofRuns] : corrections)
            m_calibration.deviations[workload] -= median(ofRuns);
    }

    [[nodiscard]] double secondsOf(const FixedLayout& layout) const {
        return layout.estimateOn(m_site, m_constants).stepSeconds;
    }

    /// In spreads.
    [[nodiscard]] double missOf(const Run& run) const {
        return std::log(secondsOf(run.layout) / run.measuredSeconds) / run.spread;
    }

    /// Near zero, where a prior's spread changes, a slope is taken on both sides.
    Eigen::VectorXd slopesOf(const Run& run, double miss) {
        constexpr double nudge = 0.1;
        Eigen::VectorXd slopes = Eigen::VectorXd::Zero(std::ssize(m_calibration.deviations));
        for (size_t lag = 0; lag <= lagCount; ++lag) {
            const size_t index = lag < lagCount ? lag : run.workload;
            double& deviation = m_calibration.deviations[index];
            const double before = std::exchange(deviation, deviation + nudge);
            const double above = missOf(run);
            const bool isNearZero = std::abs(before) < nudge;
            deviation = before - nudge;
            slopes[Eigen::Index(index)] = isNearZero ? (above - missOf(run)) / (2 * nudge) : (above - miss) / nudge;
            deviation = before;
        }
        return slopes;
    }

    const Constants& m_constants;
    Site m_site;
    Calibration& m_calibration; ///< the site's
    std::vector<Run> m_runs;
};

} // namespace

Calibration calibrate(const std::vector<TimedPlan>& runs, const Profile& profile,
                      const std::optional<MeasuredRates>& measured, const Constants& constants) {
    if (runs.empty())
        return {.measured = measured};
    return Calibrator(runs, profile, measured, constants).solve();
}

std::optional<double> calibrationFactor(const Plan& plan, const Site& site) {
    const Calibration& calibration = site.calibrationOf(*plan.gpu);
    const std::optional<FixedLayout> layout = calibration.runs > 0 ? FixedLayout::of(plan) : std::nullopt;
    if (!layout)
        return std::nullopt;
    const Site plain{site.profile, {{plan.gpu->id, {.measured = calibration.measured}}}};
    return layout->estimateOn(site, builtInConstants()).stepSeconds /
           layout->estimateOn(plain, builtInConstants()).stepSeconds;
}

} // namespace meshplan
