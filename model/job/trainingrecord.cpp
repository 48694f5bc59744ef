#include "model/job/trainingrecord.h"

#include "model/plan/fields.h"

#include <set>

namespace meshplan {
namespace {

std::string recordedText(const Json& value) {
    if (value.is_primitive() && plainText(value).empty())
        return "unset";
    if (value.is_string() && !matches(plainText(value), R"([\x00-\x1f])"))
        return plainText(value);
    return toJsonText(value);
}

/// /a//b/ and /a/b are one folder.
std::string recordedPath(const std::string& path) {
    if (!path.starts_with('/'))
        return path;
    std::string normal;
    for (const std::string& part : split(path, '/'))
        if (!part.empty() && part != ".")
            normal += "/" + part;
    return normal;
}

Json recordedBlend(const Strings& blend) {
    Json items = Json::array();
    for (const std::string& item : blend) {
        if (const auto weight = toNumber<double>(item))
            items.push_back(*weight);
        else
            items.push_back(recordedPath(item));
    }
    return items.size() == 1 ? items.front() : items;
}

} // namespace

std::vector<std::pair<std::string, std::string>> trainingRecord(const Resolved& plan) {
    // A key is written even when it is unset, because a key that an older record lacks is not compared.
    std::vector<std::pair<std::string, std::string>> record;
    const auto add = [&](const std::string& key, const Json& value) { record.emplace_back(key, recordedText(value)); };
    const auto addInForce = [&](std::initializer_list<const char*> keys) {
        for (const char* key : keys)
            add(key, planTable().effective(plan, key));
    };
    addInForce({"task", "target", "seq_len", "global_batch", "mlperf"});
    for (const char* key : {"learning_rate", "min_learning_rate", "warmup_steps"}) // unset, they follow the steps
        add(key, planTable().get(plan, key));
    addInForce({"lr_schedule", "weight_decay", "adam_beta1", "adam_beta2", "adam_eps", "clip_grad"});
    add("optimizer", plan.optimizer.algorithm == Algorithm::Muon ? "muon" : "adam");
    add("data", recordedBlend(plan.givenData));
    add("tokenizer", recordedPath(plan.tokenizerName()));
    add("initial_checkpoint", recordedPath(plan.initialCheckpoint));
    if (plan.task == Task::Pretrain) {
        add("data_split", plan.validationData.empty() ? plan.dataSplit : "");
        add("initial_weights_only", plan.weights.areLoaded() && !plan.weights.takesTrainingState);
    } else {
        addInForce({"packed_sequences"});
    }
    if (plan.task == Task::Lora) {
        addInForce({"lora_rank", "lora_alpha"});
        const Strings targets = plan.loraTargets();
        add("lora_targets", std::set(targets.begin(), targets.end()));
    }
    if (plan.architecture().experts > 0)
        addInForce({"moe_routing"});
    add("overrides", std::map<std::string, Json>(plan.overrides.begin(), plan.overrides.end()));

    // These only suggest values for keys of the plan.
    const std::set<std::string_view> suggestions{"seq_length", "moe_token_dispatcher_type"};
    for (const Field& field : architectureTable().fields())
        if (!suggestions.contains(field.key))
            add("model." + std::string(field.key), field.get(&plan.architecture()));
    return record;
}

Strings trainingDifferences(const Plan& earlier, const Plan& next) {
    Strings keys;
    const auto before = trainingRecord(resolve(earlier));
    for (const auto& entry : trainingRecord(resolve(next)))
        if (std::ranges::find(before, entry) == before.end())
            keys.push_back(entry.first);
    if (!std::ranges::is_permutation(earlier.seeds, next.seeds))
        keys.emplace_back("seeds");
    return keys;
}

} // namespace meshplan
