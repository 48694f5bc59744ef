#include "model/plan/formatone.h"

#include "model/plan/fields.h"

namespace meshplan {

Json defaultsOfFormatOne(const Plan& plan) {
    const int kept = plan.knownRelease().defaults.keptCheckpoints;
    Json defaults = {{"steps", 100},
                     {"budget_sets_steps", false},
                     {"checkpoint_interval", 500},
                     {"keep_checkpoints", kept == allCheckpoints ? Json("all") : Json(kept)},
                     {"export", "none"},
                     {"chain", 1},
                     {"retries", 0}};
    if (plan.fsdp && plan.knownRelease().defaults.hasBf16FsdpGradients)
        defaults["grad_reduce_in_fp32"] = false;
    return defaults;
}

Plan migratedFromFormatOne(Plan plan, const Json& file) {
    const Json defaults = defaultsOfFormatOne(plan);
    for (const auto& [key, value] : defaults.items()) {
        if (trimmed(plainText(file.value(key, Json()))).empty())
            planTable().set(plan, key, value);
    }
    plan.version = planFormat;
    return plan;
}

} // namespace meshplan
