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
    if (planTable().at(key).traits.isParallelSize && key != "vp") {
        addDivisors(plan.gpus());
    } else if (key == "micro_batch") {
        addDivisors(plan.globalBatch());
    } else if (key == "global_batch") {
        addMultiples(round, 1);
        addMultiples(round * plan.pp, 1);
    } else if (key == "steps") {
        numbers.insert(std::llround(std::min(plan.stepsForBudget().value_or(0), maxSteps + 1.0)));
    } else if (key == "chain" && plan.stepsPerJob) {
        numbers.insert((plan.steps() - plan.startStep + *plan.stepsPerJob - 1LL) / *plan.stepsPerJob);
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
        const int layers = plan.architecture().layers;
        const int most = key == "vp" ? (layers + 2) / plan.pp : layers;
        for (int n = 1; n <= most; ++n)
            numbers.insert(n);
    }
    return numbers;
}

std::vector<Json> otherModels(const Plan& plan) {
    const Architecture& architecture = plan.architecture();
    std::vector<Architecture> others(5, architecture);
    others[0].queryGroups = std::gcd(architecture.heads, architecture.queryGroups);
    if (!architecture.moeLayers.marks.empty())
        others[1].moeLayers.marks.resize(architecture.layers, architecture.moeLayers.marks.back());
    others[2].linearBias = false;
    others[3].topK = std::min(architecture.topK, architecture.experts);
    others[4].mambaGroups =
        architecture.hybrid ? std::gcd(architecture.mambaHeads, architecture.mambaGroups) : architecture.mambaGroups;
    std::vector<Json> values;
    for (const Architecture& variant : others)
        if (!architectureTable().changes(variant, architecture).empty())
            values.push_back(catalog().writeModel(*catalog().customModel(variant, plan.model->base())));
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

std::vector<Json> otherGpus(const Site& site) {
    std::vector<Json> values;
    for (const GpuPtr& gpu : catalog().gpus()) {
        if (site.profile.gpu.empty() || lowered(site.profile.gpu) == gpu->id)
            values.emplace_back(gpu->id);
    }
    return values;
}

std::vector<Json> otherData(const Plan& plan) {
    std::vector<Json> values;
    for (const Strings& blend : repairedBlends(plan.givenData))
        values.push_back(blend.size() == 1 ? Json(blend.front()) : Json(blend));
    return values;
}

/// The nearest first.
std::vector<Json> knownReleases(const Plan& plan) {
    std::vector<Json> tags{Json(plan.knownRelease().tag)};
    for (const Release& release : plan.target->releases) {
        if (&release != &plan.knownRelease())
            tags.emplace_back(release.tag);
    }
    return tags;
}

std::vector<Json> withOneItemLess(const Json& list) {
    std::vector<Json> values(list.size(), list);
    for (size_t i = 0; i < values.size(); ++i)
        values[i].erase(i);
    return values;
}

/// Values of a field that is not a number. The current one may be among them.
std::vector<Json> otherValues(const Plan& plan, const Site& site, const Field& field, const Json& current) {
    if (field.key == "model")
        return otherModels(plan);
    if (field.key == "gpu")
        return otherGpus(site);
    if (field.key == "release")
        return knownReleases(plan);
    if (field.key == "seeds")
        return std::vector<Json>(1, repairedSeeds(plan.seeds));
    if (field.key == "data")
        return otherData(plan);
    if (field.key == "validation_data") {
        const std::vector<Strings> blends = repairedBlends(plan.validationData);
        return {blends.begin(), blends.end()};
    }
    if (field.kind == Kind::Flag)
        return {Json(current != true)};
    if (field.kind == Kind::List && !field.choices.empty() && current.size() > 1)
        return withOneItemLess(current);
    if (field.kind != Kind::Choice)
        return {};
    std::vector<Json> values(field.choices.begin(), field.choices.end());
    if (field.key == "precision" && plan.precision != Precision::Bf16) // stay in FP8 if any recipe of it works
        values.insert(values.begin(), "fp8-cs");
    return values;
}

/// `distance` ranks the values of one key, and stays well below the cost of changing a second one.
Change changeOf(const Field& field, const Json& value, double distance) {
    return {Json::object({{std::string(field.key), value}}), double(field.disturbs) + distance};
}

std::vector<Change> nearestNumbers(const Plan& plan, const Site& site, const Field& field) {
    const Json inForce = planTable().effective(plan, field.key);
    const long long current = inForce.is_number() ? inForce.get<long long>() : plan.architecture().layers / plan.pp;
    std::vector<Change> changes;
    for (const long long number : numbersFor(plan, site, field.key, current)) {
        if (number == current || double(number) < std::max(1.0, field.low) || double(number) > field.high)
            continue;
        const double doublings = std::abs(std::log2(double(number) / double(std::max(1LL, current))));
        changes.push_back(changeOf(field, number, 0.1 * doublings));
    }
    std::ranges::stable_sort(changes, {}, &Change::cost);
    changes.resize(std::min(changes.size(), field.key.ends_with("stage_layers") ? 4 * mostNumbers : mostNumbers));
    return changes;
}

std::vector<Change> otherChoices(const Plan& plan, const Site& site, const Field& field) {
    const Json current = planTable().effective(plan, field.key);
    std::vector<Change> changes;
    for (const Json& value : otherValues(plan, site, field, current)) {
        if (value != current)
            changes.push_back(changeOf(field, value, 0.001 * double(changes.size())));
    }
    return changes;
}

/// In a plan that names its release, each comes with its own newest.
std::vector<Change> otherTargets(const Plan& plan, const Site& site, const Field& field) {
    std::vector<Change> changes = otherChoices(plan, site, field);
    if (!plan.givenRelease)
        return changes;
    for (Change& change : changes)
        change.set["release"] = targetNamed(plainText(change.set["target"])).releases.back().tag;
    return changes;
}

/// It also drops the plan's other ways to split.
Change balancedSplit(const Plan& plan, const Field& layout) {
    Change change = changeOf(layout, "auto", 0.15);
    for (const char* key : splitKeys) {
        const Field& way = planTable().at(key);
        if (&way != &layout && way.get(&plan) != planTable().defaultOf(way)) {
            change.set[key] = nullptr;
            change.cost += 0.5;
        }
    }
    return change;
}

/// Whether going back to the default is a further thing to try.
bool mayUnset(const Field& field, const Plan& plan) {
    if (field.role == Role::Files) // mock and squad are nobody's data
        return field.key == "data" && plan.isBenchmark();
    if (field.key == "etp" || (field.key == "steps" && plan.tokenBudget && plan.budgetSetsSteps))
        return true;
    const bool allValuesTried = (field.kind == Kind::Flag || field.kind == Kind::Choice) && field.absent.empty();
    return !field.traits.isMain && !allValuesTried && field.key != "release";
}

} // namespace

std::vector<Change> alternatives(const Plan& plan, const Site& site, std::string_view key) {
    const Field& field = planTable().at(key);
    std::vector<Change> changes;
    if (field.kind == Kind::Integer)
        changes = nearestNumbers(plan, site, field);
    else if (key == "target")
        changes = otherTargets(plan, site, field);
    else
        changes = otherChoices(plan, site, field);
    if (key == "pipeline_layout" && !plan.layout.isAuto())
        changes.push_back(balancedSplit(plan, field));
    if (key == "global_batch" && !plan.givenGlobalBatch && double(plan.globalBatch()) <= field.high)
        changes.push_back(changeOf(field, plan.globalBatch(), 0));
    if (mayUnset(field, plan) && field.get(&plan) != planTable().defaultOf(field))
        changes.push_back(changeOf(field, planTable().defaultOf(field), field.kind == Kind::Flag ? -0.001 : 0.2));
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
