#include "model/plan/plan.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan {

std::string Plan::name() const {
    if (givenName)
        return *givenName;
    const std::string experts = architecture().experts > 0 ? fmt::format("_ep{}_etp{}", ep, etp()) : "";
    return fmt::format("{}_{}_{}_{}nodes_tp{}_pp{}_cp{}_vp{}{}_{}mbs_{}gbs", taskNames[size_t(task)],
                       replaced(model->id().empty() ? "custom" : model->id(), "-", "_"),
                       replaced(std::string(precisionNames[size_t(precision)]), "-", "_"), nodes(), tp, pp, cp, vp,
                       experts, microBatch, globalBatch());
}

std::optional<double> Plan::stepsForBudget() const {
    return tokenBudget.transform([&](double tokens) { return std::ceil(tokens / double(globalBatch()) / seqLen()); });
}

int Plan::steps() const {
    constexpr int usualSteps = 100;
    if (givenSteps)
        return *givenSteps;
    if (tokenBudget && budgetSetsSteps && !isBenchmark())
        return int(std::min<double>(stepsForBudget().value_or(0), maxSteps));
    return countsSteps() ? maxSteps : usualSteps;
}

DataKind Plan::dataKind() const {
    if (givenData.empty())
        return task == Task::Pretrain ? DataKind::Mock : DataKind::Squad;
    if (givenData.size() == 1 && givenData.front() == "mock")
        return DataKind::Mock;
    if (givenData.size() == 1 && givenData.front() == "squad")
        return DataKind::Squad;
    return DataKind::Own;
}

Json Plan::dataValue() const {
    if (givenData.empty())
        return dataKind() == DataKind::Mock ? "mock" : "squad";
    return givenData.size() == 1 ? Json(givenData.front()) : Json(givenData);
}

int Plan::ranksPerNode() const {
    int ranks = std::min(gpus(), gpusPerNode());
    while (gpus() % ranks != 0)
        --ranks;
    return ranks;
}

} // namespace meshplan
