#include "model/estimate/steprange.h"

#include "model/blocks/slowdowns.h"
#include "model/estimate/fixedlayout.h"

#include <Eigen/Cholesky>
#include <fmt/format.h>

#include <cmath>

namespace meshplan {
namespace {

/// A normal variable stays within this many spreads four times in five.
constexpr double fourInFive = 1.2816;

constexpr int sides = lagCount + 1; ///< the lags, and the plan's own workload
using SideMatrix = Eigen::Matrix<double, sides, sides>;

/// The part of a calibration that bears on one workload, which is then its only one.
struct OwnCalibration {
    OwnCalibration(const Calibration& whole, const std::string& workload)
        : calibration{.measured = whole.measured, .workloads = {workload}, .deviations = std::vector<double>(sides)} {
        if (whole.covariance.empty())
            return;
        const size_t count = whole.deviations.size();
        const size_t own = lagCount + (std::ranges::find(whole.workloads, workload) - whole.workloads.begin());
        const int known = own < count ? sides : sides - 1;
        const auto indexOf = [&](int side) { return side == sides - 1 ? own : size_t(side); };
        for (int row = 0; row < known; ++row) {
            calibration.deviations[row] = whole.deviations[indexOf(row)];
            for (int column = 0; column < known; ++column)
                covariance(row, column) = whole.covariance[indexOf(row) * count + indexOf(column)];
        }
    }

    Calibration calibration;
    SideMatrix covariance = SideMatrix::Identity();
};

} // namespace

std::string StepRange::describe() const {
    return fmt::format("{:+.0f} to {:+.0f} %", 100 * (fastSeconds / likelySeconds - 1),
                       100 * (slowSeconds / likelySeconds - 1));
}

StepRange stepRange(const Plan& plan, const Site& site, const Constants& constants) {
    const std::optional<FixedLayout> layout = FixedLayout::of(plan);
    if (!layout)
        return {};
    const OwnCalibration own(site.calibrationOf(*plan.gpu), workloadOf(plan));
    Site varied{site.profile, {{plan.gpu->id, own.calibration}}};
    std::vector<double>& deviations = varied.calibrations.at(plan.gpu->id).deviations;
    const double likelySeconds = layout->estimateOn(varied, constants).stepSeconds;

    // These are logarithms of the step time. The columns of a Cholesky factor vary independently of each other.
    double faster = fourInFive * constants.at(isSparseOrHybrid(plan) ? "spread.layout.moe" : "spread.layout.dense");
    double slower = faster;
    const SideMatrix directions = own.covariance.llt().matrixL();
    for (const auto& direction : directions.colwise()) {
        double least = 0;
        double most = 0;
        for (const double spreads : {-fourInFive, fourInFive}) {
            for (int side = 0; side < sides; ++side)
                deviations[side] = own.calibration.deviations[side] + spreads * direction[side];
            const double change = std::log(layout->estimateOn(varied, constants).stepSeconds / likelySeconds);
            least = std::min(least, change);
            most = std::max(most, change);
        }
        faster = std::hypot(faster, least);
        slower = std::hypot(slower, most);
    }
    return {likelySeconds * std::exp(-faster), likelySeconds, likelySeconds * std::exp(slower)};
}

} // namespace meshplan
