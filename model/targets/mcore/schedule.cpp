#include "model/targets/mcore/schedule.h"

#include <fmt/format.h>

namespace meshplan {

ScheduleCode::ScheduleCode(const Plan& plan) {
    const Learning learning(plan);
    lastStep = pythonLiteral(plan.steps());
    horizon = pythonLiteral(learning.horizon);
    warmupSteps = pythonLiteral(learning.warmupSteps);
    wsdDecaySteps = pythonLiteral(learning.wsdDecaySteps);
    evalInterval = pythonLiteral(learning.evalInterval);
    if (!plan.countsSteps())
        return;
    lastStep = horizon = "steps";
    evalInterval = fmt::format("min({}, steps)", evalInterval);
    if (!plan.warmupSteps)
        warmupSteps = fmt::format("min({}, steps // {})", warmupSteps, partsOfRun);
    if (!plan.wsdDecaySteps)
        wsdDecaySteps = fmt::format("max(1, steps // {})", partsOfRun);
}

void writeCountedSteps(PythonScript& script, const Plan& plan) {
    if (plan.countsSteps())
        script.call("steps = ", script.use("job", "counted_steps"), {});
}

void writeHyperparameters(PythonScript& script, const std::string& optimizer, const Learning& learning) {
    script.set(optimizer + ".lr", learning.learningRate);
    script.set(optimizer + ".weight_decay", learning.weightDecay);
    script.set(optimizer + ".adam_beta1", learning.adamBeta1);
    script.set(optimizer + ".adam_beta2", learning.adamBeta2);
    script.set(optimizer + ".adam_eps", learning.adamEps);
    script.set(optimizer + ".clip_grad", learning.clipGrad);
}

std::string_view decayStyle(RateSchedule schedule) {
    constexpr std::array<std::string_view, 4> styles{"cosine", "WSD", "linear", "constant"};
    return styles[size_t(schedule)];
}

} // namespace meshplan
