#include "model/plan/learningfields.h"

#include "model/plan/learning.h"
#include "model/plan/resolved.h"

namespace meshplan {
namespace {

using P = Plan;

constexpr std::array<std::string_view, 4> scheduleNames{"cosine", "wsd", "linear", "constant"};

template <auto Member>
Json inForce(const Plan& plan) {
    return Learning(plan).*Member;
}

Json scheduleInForce(const Plan& plan) {
    return scheduleNames[size_t(Learning(plan).schedule)];
}

Json decayInForce(const Plan& plan) {
    const bool isKnown = plan.givenSchedule == RateSchedule::Wsd && !plan.countsSteps();
    return isKnown || plan.wsdDecaySteps ? Json(Learning(plan).wsdDecaySteps) : Json();
}

Json optimizerInForce(const Plan& plan) {
    return resolve(plan).optimizer.algorithm == Algorithm::Muon ? "muon" : "adam";
}

std::vector<Field> scheduleFields() {
    return {
        field("learning_rate", &P::learningRate, "Learning rate", "The peak of the schedule.")
            .range(0, 10)
            .follows("the recipe's", inForce<&Learning::learningRate>),
        field("min_learning_rate", &P::minLearningRate, "Final learning rate",
              "The learning rate at the last step, where the decay ends.")
            .range(0, 10)
            .follows("the recipe's, at most a tenth of the peak", inForce<&Learning::minLearningRate>),
        field("warmup_steps", &P::warmupSteps, "Warm-up steps", "Steps over which the learning rate rises to its peak.")
            .range(0, maxSteps)
            .follows("the recipe's, at most a tenth of the steps", inForce<&Learning::warmupSteps>),
        field("lr_schedule", &P::givenSchedule, "Schedule",
              "How the learning rate falls after the warm-up. wsd holds the peak, and decays linearly at the end.")
            .oneOf({scheduleNames.begin(), scheduleNames.end()})
            .follows("cosine", scheduleInForce),
        field("wsd_decay_steps", &P::wsdDecaySteps, "WSD decay steps", "The last steps, over which wsd decays.")
            .range(1, maxSteps)
            .follows("a tenth of the steps", decayInForce),
    };
}

std::vector<Field> optimizerFields() {
    return {
        field("optimizer", &P::givenOptimizer, "Optimizer",
              "adam is AdamW. muon updates the layers' matrices with Muon, and all else with Adam.")
            .oneOf({"adam", "muon"})
            .follows("the recipe's", optimizerInForce),
        field("weight_decay", &P::weightDecay, "Weight decay", "Decoupled, and constant over the run.")
            .range(0, 100)
            .follows("the recipe's", inForce<&Learning::weightDecay>),
        field("adam_beta1", &P::adamBeta1, "Adam beta 1", "The decay of the mean of the gradients.")
            .range(0, 0.9999999)
            .follows("the recipe's", inForce<&Learning::adamBeta1>),
        field("adam_beta2", &P::adamBeta2, "Adam beta 2", "The decay of the mean of their squares.")
            .range(0, 0.9999999)
            .follows("the recipe's", inForce<&Learning::adamBeta2>),
        field("adam_eps", &P::adamEps, "Adam epsilon", "Added to the denominator of each update.")
            .range(1e-30, 1)
            .follows("the recipe's", inForce<&Learning::adamEps>),
        field("clip_grad", &P::clipGrad, "Gradient clipping", "The largest gradient norm; 0 turns clipping off.")
            .range(0, 1e9)
            .follows("the recipe's", inForce<&Learning::clipGrad>),
    };
}

} // namespace

std::vector<Field> learningFields() {
    std::vector<Field> fields = scheduleFields();
    fields.append_range(optimizerFields());
    for (Field& field : fields) {
        field.role = Role::Learning;
        field.effective = [key = field.key, ofKey = field.effective](const void* plan) {
            const auto* const overridden = overrideInPlaceOf(*static_cast<const Plan*>(plan), key);
            return overridden != nullptr ? overridden->second : ofKey(plan);
        };
    }
    return fields;
}

} // namespace meshplan
