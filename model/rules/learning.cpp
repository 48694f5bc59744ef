// The length of a run, its schedule and its optimizer.
#include "model/plan/learning.h"
#include "model/plan/fields.h"
#include "model/rules/rules.h"

#include <cmath>

namespace meshplan {
namespace {

void checkLength(const Resolved& plan, Findings& findings) {
    findings.errorIf(plan.startStep >= plan.steps(), "start-step", {"start_step", "steps"},
                     "The run starts at step {}, but ends at step {}.", plan.startStep, plan.steps());
    const long long reach =
        plan.startStep + 1LL * plan.givenChain.value_or(0) * plan.stepsPerJob.value_or(plan.steps());
    findings.warnIf(plan.givenChain && reach < plan.steps() && !plan.mlperf && !plan.countsSteps(), "chain-too-short",
                    {"steps_per_job", "chain"},
                    "The chain reaches step {} of {}; when it has ended, 'meshplan-cli resume RUN' continues the run.",
                    reach, plan.steps());
    findings.errorIf(plan.countsSteps() && plan.mlperf, "epochs-and-mlperf", {"epochs", "mlperf"},
                     "MLPerf's schedule is laid out in steps, so it takes no epochs.");
    const double budgetSteps = plan.stepsForBudget().value_or(plan.steps());
    if (plan.countsSteps() || std::abs(budgetSteps - plan.steps()) <= std::max(1.0, 0.01 * plan.steps()))
        return;
    const char* const rule = "budget-and-steps";
    if (!plan.budgetSetsSteps)
        findings.warnIf(true, rule, {"steps", "token_budget"},
                        "The token budget takes {:.0f} steps, but the job stops after {}.", budgetSteps, plan.steps());
    else if (plan.givenSteps)
        findings.errorIf(true, rule, {"steps", "token_budget"},
                         "The token budget takes {:.0f} steps, but steps is {}. State only one of them.", budgetSteps,
                         plan.steps());
    else
        findings.errorIf(true, rule, {"token_budget", "global_batch"},
                         "The token budget takes {:.0f} steps, and a run can have {}.", budgetSteps, maxSteps);
}

void checkSchedule(const Resolved& plan, Findings& findings) {
    const Learning learning(plan);
    findings.errorIf(plan.learningRate == 0.0 && !plan.isBenchmark(), "learning-rate-zero", {"learning_rate"},
                     "With a learning rate of 0 the model would learn nothing.");
    findings.warnIf(plan.learningRate == 0.0 && plan.isBenchmark(), "learning-rate-zero", {"learning_rate"},
                    "With a learning rate of 0 the weights never change, so the loss will not fall.");
    findings.errorIf(plan.recipe().exists() && learning.minLearningRate > learning.learningRate, "learning-rates",
                     {"min_learning_rate", "learning_rate"}, "The final learning rate is above the peak of {}.",
                     learning.learningRate);
    const bool neverPeaks = findings.errorIf(
        plan.warmupSteps >= plan.steps() && !plan.mlperf, "warmup-steps", {"warmup_steps", "steps"},
        "A warm-up of {} steps does not end within the run's {}.", plan.warmupSteps.value_or(0), plan.steps());
    const bool isWsd = learning.schedule == RateSchedule::Wsd;
    findings.errorIf(isWsd && !neverPeaks && learning.warmupSteps + learning.wsdDecaySteps > plan.steps(), "wsd-steps",
                     {"wsd_decay_steps", "warmup_steps", "steps"},
                     "A warm-up of {} steps and a decay of {} do not fit into the run's {}.", learning.warmupSteps,
                     learning.wsdDecaySteps, plan.steps());
    findings.errorIf(learning.schedule != RateSchedule::Cosine && !plan.can().chooseSchedule, "schedule-needs-target",
                     {"target", "lr_schedule"}, "{} jobs decay only by cosine{}.", plan.target->name,
                     WhoCan{&Capabilities::chooseSchedule});
}

void checkOptimizer(const Resolved& plan, Findings& findings) {
    findings.errorIf(plan.optimizer.algorithm == Algorithm::Muon && !plan.can().trainWithMuon, "muon-needs-target",
                     {"target", "optimizer"}, "{} cannot train with Muon{}.", plan.target->name,
                     WhoCan{&Capabilities::trainWithMuon});
    if (plan.overrides.empty())
        return;
    const auto setsDecay = [](const auto& entry) { return entry.first.ends_with("optimizer.weight_decay"); };
    findings.warnIf(std::ranges::any_of(plan.overrides, setsDecay) &&
                        overrideInPlaceOf(plan, "weight_decay") == nullptr,
                    "no-effect", {"overrides"},
                    "The override optimizer.weight_decay has no effect, since the scheduler's wins. Set weight_decay.");
    for (const auto& [attribute, key] : plan.knownRelease().learningAttributes) {
        const auto* const overridden = overrideInPlaceOf(plan, key);
        if (overridden != nullptr && !planTable().get(plan, key).is_null())
            findings.errorIf(true, "key-and-override", {key.c_str(), "overrides"},
                             "Both {} and the override {} set this value. Keep one of them.", key, overridden->first);
    }
}

} // namespace

void checkLearning(const Resolved& plan, Findings& findings) {
    checkSchedule(plan, findings);
    checkOptimizer(plan, findings);
    if (!plan.isBenchmark())
        checkLength(plan, findings);
}

} // namespace meshplan
