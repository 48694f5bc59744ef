#pragma once

#include "model/blocks/constants.h"
#include "model/site/site.h"

namespace meshplan {

/// Names the model's shape, the task and the precision: what runs the same kernels in any layout.
std::string workloadOf(const Plan& plan);

/// Whether the model has experts or Mamba layers, whose speed varies more with the software.
inline bool isSparseOrHybrid(const Plan& plan) {
    return plan.architecture().experts > 0 || plan.architecture().hybrid;
}

/// Whether the constants of a fabric were fitted to runs on it.
inline bool hasRunsBehindIt(std::optional<Fabric> fabric) {
    return fabric == Fabric::Infiniband || fabric == Fabric::Efa;
}

/// By how much a site's calibration multiplies each kind of time of a plan. All are 1 without one.
class Slowdowns {
public:
    Slowdowns(const Plan& plan, const Site& site, const Constants& constants);

    [[nodiscard]] double operator[](Lag lag) const { return m_lags[size_t(lag)]; }
    [[nodiscard]] double ofWorkload() const { return m_workload; }

private:
    std::array<double, lagCount> m_lags{};
    double m_workload = 1;
};

} // namespace meshplan
