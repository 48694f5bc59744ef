#include "tests/reference/measurement.h"

#include "tests/reference/reference.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

std::string labelOf(const Json& row, const Resolved& plan) {
    if (row.contains("id"))
        return plainText(row["id"]);
    const char* const graphs = plan.graphs.spanIteration() ? " iteration-graph" : " graphs";
    return fmt::format("{} {} {}x{} {} {} tp{} pp{} cp{} vp{} ep{} mb{} gb{}{}{}", plainText(row["name"]),
                       taskNames[size_t(plan.task)], plan.gpus(), plan.gpu->id, precisionNames[size_t(plan.precision)],
                       plan.givenRelease.value_or("-"), plan.tp, plan.pp, plan.cp, plan.vp, plan.ep, plan.microBatch,
                       plan.globalBatch(), plan.fsdp ? " fsdp" : "", plan.graphs.areOn() ? graphs : "");
}

Measurement measurementOf(const Json& row, Measurement::Set set) {
    const FixedLayout layout = FixedLayout::of(planOf(row["plan"])).value();
    const Architecture& architecture = layout.plan().architecture();
    const bool isMemory = set >= Measurement::Set::Memory;
    const std::string source = isMemory ? words(row.value("source", "with-te"), " ").front() : plainText(row["group"]);
    return {.set = set,
            .label = labelOf(row, layout.plan()),
            .layout = layout,
            .site = {parseProfile({row.value("profile", Json::object())}, "")},
            .measured = row[isMemory ? "peak_allocated_gib" : "tokens_per_s_per_gpu"],
            .rank = row.value("pp_rank", 0),
            .model = fmt::format("{}x{}x{}", architecture.layers, architecture.hidden, architecture.experts),
            .source = source,
            .place = row.value("site", ""),
            .sweep = row.value("sweep", ""),
            .isWeak = row.value("quality", "") == "weak"};
}

} // namespace

double Measurement::predict(const Constants& constants) const {
    const Estimate figures = layout.estimateOn(site, constants);
    return isOfMemory() ? figures.stages.at(rank).allocatedBytes / gib : figures.tokensPerGpuSecond;
}

double Measurement::stepSeconds() const {
    return double(plan().globalBatch()) * plan().seqLen() / plan().gpus() / measured;
}

std::vector<Measurement> measurements() {
    using enum Measurement::Set;
    std::vector<Measurement> runs;
    for (const auto& [file, set] : {std::pair{"published", Tables},
                                    {"sweeps", Runs},
                                    {"sites", Runs},
                                    {"memory", Memory},
                                    {"with-te", EngineMemory}}) {
        for (const Json& row : referenceRows(file)) {
            if (set != Memory || row["quality"] != "weak")
                runs.push_back(measurementOf(row, set));
        }
    }
    return runs;
}

} // namespace meshplan
