#include "model/advise/alternatives.h"

#include "model/base/numbers.h"
#include "model/catalog/catalog.h"
#include "model/plan/blend.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"

#include <cmath>
#include <numeric>
#include <set>

namespace meshplan {
namespace {

constexpr size_t mostNumbers = 40;

/// Changing what is trained costs most, then what it runs on; how it is laid out costs least.
double costOfKey(const Field& field) {
    if (field.key == "model" || field.key == "task")
        return 2 * costOfChangingTraining;
    if (field.key == "global_batch" || field.key == "seq_len" || field.key == "steps" || field.key == "data")
        return costOfChangingTraining;
    return field.role == Role::Setup && field.key != "gpus_per_node" ? 5 : 1;
}

std::set<long long> numbersFor(const Plan& plan, const Site& site, std::string_view key, long long current) {
    std::set<long long> numbers;
    const auto addDivisors = [&](long long number) {
        std::ranges::copy(divisors(number), std::inserter(numbers, numbers.end()));
    };
    const auto addMultiples = [&](long long unit, int each) {
        for (long long times = current / unit - each + 1; times <= current / unit + each; ++times)
            numbers.insert(times * unit);
    };
    const long long round = 1LL * plan.microBatch * plan.dp();
    if (key == "tp" || key == "pp" || key == "cp" || key == "ep" || key == "etp") {
        addDivisors(plan.gpus());
    } else if (key == "micro_batch") {
        addDivisors(plan.globalBatch());
    } else if (key == "global_batch") {
        addMultiples(round, 1);
        addMultiples(round * plan.pp, 1);
    } else if (key == "steps") {
        numbers.insert(std::llround(plan.stepsForBudget()));
    } else if (key == "chain" && plan.stepsPerJob) {
        numbers.insert((plan.steps - plan.startStep + *plan.stepsPerJob - 1LL) / *plan.stepsPerJob);
    } else if (key == "seq_len") {
        addMultiples(16LL * plan.cp * plan.tp, 1);
    } else if (key == "gpus" && std::max(plan.modelParallel(), plan.expertParallel()) <= maxGpus) {
        const long long grid = std::lcm(plan.modelParallel(), plan.expertParallel());
        addMultiples(std::lcm(grid, plan.gpusPerNode()), 4);
        for (const int replicas : divisors(plan.globalBatch()))
            numbers.insert(replicas * plan.modelParallel());
        numbers.insert(1LL * site.profile.maxNodes.value_or(0) * plan.gpusPerNode());
    } else if (key == "gpus_per_node") {
        numbers.insert(site.profile.gpusPerNode.value_or(0));
    } else if (key == "vp" || key.ends_with("_layers")) {
        for (int n = 1; n <= (key == "vp" ? (plan.architecture().layers + 2) / plan.pp : plan.architecture().layers);
             ++n)
            numbers.insert(n);
    }
    return numbers;
}

std::vector<Json> otherModels(const Plan& plan) {
    const Architecture& a = plan.architecture();
    std::vector<Architecture> others(5, a);
    others[0].queryGroups = std::gcd(a.heads, a.queryGroups);
    if (!a.moeLayers.marks.empty())
        others[1].moeLayers.marks.resize(a.layers, a.moeLayers.marks.back());
    others[2].linearBias = false;
    others[3].topK = std::min(a.topK, a.experts);
    others[4].mambaGroups = a.hybrid ? std::gcd(a.mambaHeads, a.mambaGroups) : a.mambaGroups;
    std::vector<Json> values;
    for (const Architecture& other : others)
        if (!architectureTable().changes(other, a).empty())
            values.push_back(catalog().writeModel(*catalog().customModel(other, plan.model->base())));
    return values;
}

/// Each seed once, and in place of 0 the lowest that is free.
Strings repairedSeeds(const Strings& seeds) {
    std::set<std::string> taken(seeds.begin(), seeds.end());
    int lowestFree = 1;
    while (taken.contains(std::to_string(lowestFree)))
        ++lowestFree;
    Strings repaired;
    for (const std::string& seed : seeds)
        if (taken.erase(seed) > 0)
            repaired.push_back(seed == "0" ? std::to_string(lowestFree) : seed);
    return repaired;
}

/// Values of a field that is not a number.
std::vector<Json> otherValues(const Plan& plan, const Site& site, const Field& field) {
    const Json current = planTable().effective(plan, field.key);
    std::vector<Json> values;
    if (field.key == "model")
        return otherModels(plan);
    if (field.key == "gpu") {
        for (const Gpu& gpu : catalog().gpus())
            if (site.profile.gpu.empty() || lowered(site.profile.gpu) == gpu.id)
                values.emplace_back(gpu.id);
    } else if (field.key == "release") {
        values.emplace_back(plan.knownRelease().tag);
    } else if (field.key == "seeds") {
        values.emplace_back(repairedSeeds(plan.seeds));
    } else if (field.key == "data" || field.key == "validation_data") {
        for (const Strings& blend : repairedBlends(field.key == "data" ? plan.givenData : plan.validationData))
            values.push_back(blend.size() == 1 && field.key == "data" ? Json(blend.front()) : Json(blend));
    } else if (field.kind == Kind::Flag) {
        values.emplace_back(current != true);
    } else if (field.kind == Kind::Choice) {
        values.assign(field.choices.begin(), field.choices.end());
        if (field.key == "precision" && plan.precision != Precision::Bf16) // stay in FP8 if any recipe of it works
            values.insert(values.begin(), "fp8-cs");
    } else if (field.kind == Kind::List && !field.choices.empty() && current.size() > 1) {
        for (size_t i = 0; i < current.size(); ++i) {
            values.push_back(current);
            values.back().erase(i);
        }
    }
    std::erase(values, current);
    return values;
}

/// Whether going back to the default is a further thing to try.
bool mayUnset(const Field& field, const Plan& plan) {
    if (field.role == Role::Files) // mock and squad are nobody's data
        return field.key == "data" && plan.isBenchmark();
    if (field.key == "etp")
        return true;
    const bool allValuesTried = (field.kind == Kind::Flag || field.kind == Kind::Choice) && field.absent.empty();
    return !field.traits.isMain && !allValuesTried && field.key != "release";
}

} // namespace

std::vector<Change> alternatives(const Plan& plan, const Site& site, std::string_view key) {
    const Field& field = planTable().at(key);
    const double cost = costOfKey(field);
    std::vector<Change> changes;
    const auto offer = [&](const Json& value, double distance) {
        changes.push_back({Json::object({{std::string(key), value}}), cost + distance});
    };
    if (field.kind == Kind::Integer) {
        const Json inForce = planTable().effective(plan, key);
        const long long current = inForce.is_null() ? plan.architecture().layers / plan.pp : inForce.get<long long>();
        for (const long long number : numbersFor(plan, site, key, current))
            if (number != current && double(number) >= std::max(1.0, field.low) && double(number) <= field.high)
                offer(number, 0.1 * std::abs(std::log2(double(number) / double(std::max(1LL, current)))));
        std::ranges::stable_sort(changes, {}, &Change::cost);
        changes.resize(std::min(changes.size(), key.ends_with("stage_layers") ? 4 * mostNumbers : mostNumbers));
    } else {
        for (const Json& value : otherValues(plan, site, field))
            offer(value, 0.001 * double(changes.size()));
    }
    if (key == "pipeline_layout" && !plan.layout.isAuto()) {
        offer("auto", 0.15);
        for (const char* other : {"embedding_in_split", "loss_in_split", "first_stage_layers", "last_stage_layers"}) {
            if (const Field& way = planTable().at(other); way.get(&plan) != planTable().defaultOf(way)) {
                changes.back().set[other] = nullptr;
                changes.back().cost += 0.5;
            }
        }
    }
    if (key == "global_batch" && !plan.givenGlobalBatch && double(plan.globalBatch()) <= field.high)
        offer(plan.globalBatch(), 0);
    if (mayUnset(field, plan) && field.get(&plan) != planTable().defaultOf(field))
        offer(planTable().defaultOf(field), field.kind == Kind::Flag ? -0.001 : 0.2);
    std::ranges::stable_sort(changes, {}, &Change::cost);
    return changes;
}

std::vector<SizeChoice> sizeChoices(const Plan& plan, std::string_view key) {
    std::set<long long> numbers = numbersFor(plan, {}, key, 1);
    numbers.insert(1);
    std::vector<SizeChoice> choices;
    const double highest = planTable().at(key).high;
    for (const long long number : numbers)
        if (double(number) <= highest && choices.size() < 64)
            choices.push_back({int(number), countLayoutErrors(resolve(
                                                changed(plan, Json::object({{std::string(key), number}})))) == 0});
    return choices;
}

} // namespace meshplan
