// Reads the flags that are one key's value, and accounts for every flag that nothing has read.
#include "model/base/errors.h"
#include "model/catalog/catalog.h"
#include "model/plan/planfile.h"
#include "model/targets/megatron/knownflags.h"
#include "model/targets/megatron/megatron.h"
#include "model/targets/megatron/reading.h"

#include <fmt/ranges.h>

namespace meshplan::megatron {
namespace {

/// Megatron takes any numbers in the text as up to three shares.
std::string splitOf(const std::string& text) {
    Strings shares = words(text, ", /");
    shares.resize(std::max<size_t>(shares.size(), 3), "0");
    return fmt::to_string(fmt::join(shares, ","));
}

void requireStated(Reading& reading) {
    const std::map<std::string, std::string> needed{
        {"seq-length", "seq_len"}, {"micro-batch-size", "micro_batch"}, {"lr", "learning_rate"}};
    for (const auto& [flag, key] : needed) {
        if (!reading.has(flag))
            reading.leaveOpen(key, fmt::format("The file has no --{}.", flag));
    }
    if (!reading.has("train-iters") && !reading.has("train-samples"))
        reading.leaveOpen("steps", "The file has neither --train-iters nor --train-samples.");
}

void readLinkedKeys(Reading& reading) {
    if (reading.has("data-path") && !reading.has("split"))
        reading.set("data_split", "969,30,1"); // Megatron's default
    for (const FlagLink& link : planLinks()) {
        const std::string flag(link.flag);
        if (link.isSwitch()) {
            reading.set(link.key, reading.takeSwitch(flag) != link.unstated.get<bool>());
            continue;
        }
        const bool isForLogs = planTable().at(link.key).role == Role::Run;
        const std::string value = reading.take(flag, link.key, isForLogs ? Weight::Estimate : Weight::Training);
        if (!value.empty())
            reading.set(link.key, flag == "split" ? splitOf(value) : value);
        else if (!link.unstated.is_null() && !reading.isOpen(link.key))
            reading.set(link.key, link.unstated);
    }
}

bool areSame(const Strings& first, const Strings& second) {
    return std::ranges::equal(first, second, [](const std::string& one, const std::string& other) {
        return one == other || (toNumber<double>(one) && toNumber<double>(one) == toNumber<double>(other));
    });
}

Json overrideOf(const Strings& values) {
    if (values.empty())
        return true;
    if (values.size() > 1)
        return values;
    if (const auto whole = toNumber<long long>(values.front()))
        return *whole;
    const auto number = toNumber<double>(values.front());
    return number ? Json(*number) : Json(values.front());
}

/// What the job would state beyond the file, and what changes the training, goes back to Megatron's default.
void undoPreferences(Reading& reading, const std::map<std::string, Strings>& ofJob) {
    for (const auto& [name, values] : ofJob) {
        const bool isSaidByKey = name.starts_with("tokenizer-") || name == "lr-decay-style";
        const bool isOverridden =
            std::ranges::contains(reading.plan.overrides, replaced(name, "-", "_"), &TextMap::value_type::first);
        if (reading.has(name) || !isCarried(name) || isSaidByKey || isOverridden)
            continue;
        const KnownFlag& flag = *findFlag(name);
        if (flag.sets.has_value() || flag.usual.is_null())
            reading.refuse("no --" + name, "meshplan's job for this plan has that flag.");
        else if (!areSame(values, {plainText(flag.usual)}))
            reading.plan.overrides.emplace_back(replaced(name, "-", "_"), flag.usual);
    }
}

/// Whether the flag is for something that the plan does not have.
bool isIdle(const std::string& name, const Plan& plan) {
    const Architecture& model = plan.architecture();
    return (model.experts == 0 && name.starts_with("moe-")) || (!plan.isFp8() && name.starts_with("fp8-")) ||
           (!model.usesYarn() && matches(name, R"(\A(yarn-|mscale|rotary-scaling|original-max|rope-type))")) ||
           (!model.usesLlama3Scaling() && name == "rope-scaling-factor") ||
           (!plan.fsdp && name == "data-parallel-sharding-strategy");
}

void accountForLeftovers(Reading& reading) {
    const std::map<std::string, Strings> ofJob = flagsOfJob(resolve(reading.plan)).byName();
    undoPreferences(reading, ofJob);
    const std::map<std::string, Strings> leftovers = reading.untaken();
    for (const auto& [name, values] : leftovers) {
        const KnownFlag* known = findFlag(name);
        const bool isUsual = known != nullptr && !known->sets.has_value() && areSame(values, {plainText(known->usual)});
        if (ofJob.contains(name) ? areSame(values, ofJob.at(name)) : isUsual)
            continue;
        if (isIdle(name, reading.plan) || (isHarmless(name) && !isCarried(name))) {
            reading.ignored.push_back("--" + name);
        } else if (isCarried(name)) {
            const Strings fixed = values.empty() ? values : reading.takeAll(name, replaced(name, "-", "_"));
            if (fixed == values)
                reading.plan.overrides.emplace_back(replaced(name, "-", "_"), overrideOf(values));
        } else if (ofJob.contains(name)) {
            reading.refuse("--" + name, fmt::format("meshplan's job has {} instead.", plainText(ofJob.at(name))));
        } else { // its value is not repeated, since a fork's flag may hold a secret
            reading.refuse("--" + name,
                           known != nullptr ? "No plan can say this." : "Megatron-Core 0.21 has no such flag.");
        }
    }
}

/// Leaves out the keys that say what their absence says, so that they go on following the layout.
void dropWhatFollows(Plan& plan) {
    for (const char* key : {"sequence_parallel", "gradient_accumulation_fusion", "etp", "lr_schedule"}) {
        Plan shorter = changed(plan, Json::object({{key, nullptr}}));
        if (planTable().effective(shorter, key) == planTable().effective(plan, key))
            plan = std::move(shorter);
    }
    if (plan.isBenchmark()) {
        plan.evalBatches.reset();
        plan.evalInterval.reset();
    }
}

} // namespace

bool readFlags(Reading& reading) {
    requireStated(reading);
    readLinkedKeys(reading);
    if (!readModel(reading))
        return false;
    reading.applySuppliedKeys(); // first for what follows from them, such as steps from samples
    readLayout(reading);
    readRun(reading);
    reading.applySuppliedKeys();
    const bool awaitsData = reading.isOpen("data");
    if (awaitsData) // the job to compare with is no benchmark
        reading.plan.givenData = {"/"};
    accountForLeftovers(reading);
    dropWhatFollows(reading.plan);
    if (awaitsData)
        reading.plan.givenData.clear();
    return true;
}

Json keysOfFlags(const Strings& words, const Plan& plan) {
    Reading reading(words, Json::object());
    const auto changesOf = [&](std::span<const FlagLink> links) {
        Json changes = Json::object();
        for (const FlagLink& link : links) {
            const std::string flag(link.flag);
            const std::string key(link.key);
            if (!reading.has(flag))
                continue;
            if (link.isSwitch())
                changes[key] = reading.takeSwitch(flag) != link.unstated.get<bool>();
            else
                changes[key] = reading.take(flag, key);
            if (plainText(changes[key]).empty())
                throw InputError("--{} needs a value", flag);
        }
        return changes;
    };
    Json keys = changesOf(planLinks());
    if (const Json sizes = changesOf(modelLinks()); !sizes.empty()) {
        const Json model = catalog().writeModel(*plan.model);
        keys["model"] = model.is_string() ? Json{{"base", model}} : model;
        keys["model"].update(sizes);
    }
    if (reading.takeSwitch("bf16"))
        keys["precision"] = "bf16";
    if (!reading.untaken().empty())
        throw InputError("--{} has its meaning only in a whole Megatron-LM command line, with no plan and no --model",
                         reading.untaken().begin()->first);
    return keys;
}

} // namespace meshplan::megatron
