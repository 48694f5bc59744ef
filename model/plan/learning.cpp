#include "model/plan/learning.h"

#include <cmath>
#include <fmt/format.h>

namespace meshplan {
namespace {

constexpr int usualEvalInterval = 500;
constexpr int usualEvalBatches = 32;

long long dividedRoundingUp(long long number, long long unit) {
    return (number + unit - 1) / unit;
}

/// The rules of MLPerf Training's Llama 3.1 405B benchmark, which are stated for a global batch of 1152.
void followMlperf(Learning& learning, const Plan& plan) {
    const long long batch = plan.globalBatch();
    learning.horizon = std::max(learning.horizon, dividedRoundingUp(1'200'000LL * 1152, batch));
    learning.learningRate = plan.learningRate.value_or(std::round(8e-5 * double(batch) / 1152 * 1e8) / 1e8);
    learning.minLearningRate = plan.minLearningRate.value_or(8e-7);
    learning.warmupSteps = plan.warmupSteps.value_or(int(dividedRoundingUp(8000LL * 1152, batch)));
    learning.evalInterval = plan.evalInterval.value_or(dividedRoundingUp(46080, batch));
    learning.evalBatches = plan.evalBatches.value_or(dividedRoundingUp(5760, batch));
    learning.targetLoss = plan.targetLoss.value_or(5.6);
}

} // namespace

Learning::Learning(const Plan& plan)
    : Hyperparameters(plan.recipe().hyperparameters), horizon(plan.steps()),
      schedule(plan.givenSchedule.value_or(RateSchedule::Cosine)),
      wsdDecaySteps(plan.wsdDecaySteps.value_or(std::max(1, plan.steps() / partsOfRun))),
      evalInterval(plan.evalInterval.value_or(plan.givenCheckpointInterval.value_or(usualEvalInterval))),
      evalBatches(plan.evalBatches.value_or(usualEvalBatches)), targetLoss(plan.targetLoss) {
    learningRate = plan.learningRate.value_or(learningRate);
    const double tenthOfPeak = toNumber<double>(fmt::format("{:.12g}", learningRate / 10)).value_or(0); // no 2.99...
    minLearningRate = plan.minLearningRate.value_or(std::min(minLearningRate, tenthOfPeak));
    warmupSteps = plan.warmupSteps.value_or(std::min(warmupSteps, plan.steps() / partsOfRun));
    weightDecay = plan.weightDecay.value_or(weightDecay);
    adamBeta1 = plan.adamBeta1.value_or(adamBeta1);
    adamBeta2 = plan.adamBeta2.value_or(adamBeta2);
    adamEps = plan.adamEps.value_or(adamEps);
    clipGrad = plan.clipGrad.value_or(clipGrad);
    if (plan.mlperf && !plan.isBenchmark())
        followMlperf(*this, plan);
    evalInterval = plan.isBenchmark() ? horizon : std::min(evalInterval, horizon);
    evalBatches = plan.isBenchmark() ? 0 : evalBatches;
}

const TextMap::value_type* overrideInPlaceOf(const Plan& plan, std::string_view key) {
    const Release& release = plan.knownRelease();
    for (const auto& entry : plan.overrides) {
        std::string path = entry.first;
        if (path.starts_with(release.rootObject + "."))
            path.erase(0, release.rootObject.size() + 1);
        const auto known = release.learningAttributes.find(path);
        if (known != release.learningAttributes.end() && known->second == key)
            return &entry;
    }
    return nullptr;
}

} // namespace meshplan
