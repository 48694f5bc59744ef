#pragma once

#include "model/estimate/estimator.h"

namespace meshplan {

/// One plan, resolved and split once, to be estimated under many sites or constants.
class FixedLayout {
public:
    /// Nothing if the plan's sizes define no layout.
    static std::optional<FixedLayout> of(const Plan& plan) {
        Split split;
        if (!hasRankGrid(plan) || !split.assign(plan))
            return std::nullopt;
        return FixedLayout(resolve(plan), std::move(split));
    }

    [[nodiscard]] const Resolved& plan() const { return m_plan; }

    [[nodiscard]] Estimate estimateOn(const Site& site, const Constants& constants) const {
        Estimator estimator(m_plan, site, constants);
        estimator.prepare();
        return estimator.finish(m_split);
    }

private:
    FixedLayout(Resolved plan, Split split) : m_plan(std::move(plan)), m_split(std::move(split)) {}

    Resolved m_plan;
    Split m_split;
};

} // namespace meshplan
