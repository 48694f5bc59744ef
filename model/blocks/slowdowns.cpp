#include "model/blocks/slowdowns.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan {
namespace {

/// Of the logarithm of a slowdown. A cluster is seldom much faster than NVIDIA's, but can be far slower.
double spreadOf(Lag lag, bool isSlower, const Plan& plan, const Site& site, const Constants& constants) {
    const double spread =
        constants.at(fmt::format("spread.{}.{}", lagNames[size_t(lag)], isSlower ? "slower" : "faster"));
    const std::optional<MeasuredRates>& measured = site.calibrationOf(*plan.gpu).measured;
    if (lag == Lag::Experts || lag == Lag::Host || lag == Lag::Stragglers) // PyTorch on two nodes says little of these
        return spread;
    const bool isOfNetwork = lag == Lag::Network || lag == Lag::Exchange;
    if (measured && (!isOfNetwork || measured->networkGatherGbPerSecond))
        return spread * constants.at("spread.after_measuring");
    if (isOfNetwork && isSlower && !hasRunsBehindIt(site.profile.fabric))
        return spread * constants.at("spread.unknown_fabric");
    if (lag == Lag::Compute && plan.gpu->like != plan.gpu->id)
        return spread * constants.at("spread.unmeasured_gpu");
    return spread;
}

} // namespace

std::string workloadOf(const Plan& plan) {
    const Architecture& architecture = plan.architecture();
    return fmt::format("{} x {} x {} {} {}", architecture.layers, architecture.hidden, architecture.experts,
                       taskNames[size_t(plan.task)], precisionNames[size_t(plan.precision)]);
}

Slowdowns::Slowdowns(const Plan& plan, const Site& site, const Constants& constants) {
    const Calibration& calibration = site.calibrationOf(*plan.gpu);
    for (size_t lag = 0; lag < lagCount; ++lag) {
        const double deviation = calibration.deviations[lag];
        m_lags[lag] =
            deviation == 0 ? 1 : std::exp(deviation * spreadOf(Lag(lag), deviation > 0, plan, site, constants));
    }
    if (calibration.workloads.empty())
        return;
    const auto workload = std::ranges::find(calibration.workloads, workloadOf(plan));
    if (workload == calibration.workloads.end())
        return;
    const double spread = constants.at(isSparseOrHybrid(plan) ? "spread.workload.moe" : "spread.workload.dense");
    m_workload = std::exp(spread * calibration.deviations[lagCount + (workload - calibration.workloads.begin())]);
}

} // namespace meshplan
