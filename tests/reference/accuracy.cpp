#include "tests/reference/accuracy.h"

#include "tests/reference/reference.h"

#include <fmt/format.h>

#include <numeric>

namespace meshplan {
namespace {

Measurement measurementOf(const Json& row, Measurement::Set set) {
    Measurement run{.set = set, .plan = planOf(row["plan"])};
    const Plan& p = run.plan;
    const char* const graphs = resolve(p).graphs.spanIteration() ? " iteration-graph" : " graphs";
    run.label = row.contains("id")
                    ? plainText(row["id"])
                    : fmt::format("{} {} {}x{} {} {} tp{} pp{} cp{} vp{} ep{} mb{} gb{}{}{}", plainText(row["name"]),
                                  taskNames[size_t(p.task)], p.gpus(), p.gpu->id, precisionNames[size_t(p.precision)],
                                  p.givenRelease.value_or("-"), p.tp, p.pp, p.cp, p.vp, p.ep, p.microBatch,
                                  p.globalBatch(), p.fsdp ? " fsdp" : "", p.cudaGraphs ? graphs : "");
    run.measured = row[set == Measurement::Set::Memory ? "peak_allocated_gib" : "tokens_per_s_per_gpu"];
    run.rank = row.value("pp_rank", 0);
    // Llama 3 and 3.1, or a model with and without MTP, count as one model.
    run.pair = fmt::format("{}x{}x{} {}", p.architecture().layers, p.architecture().hidden, p.architecture().experts,
                           p.gpu->id);
    run.sweep = row.value("sweep", "");
    run.firm = row.value("quality", "") != "weak" && !row.contains("gpu_as_measured");
    return run;
}

ErrorSummary summarize(std::vector<double> errors) {
    std::ranges::sort(errors);
    return {int(errors.size()), std::accumulate(errors.begin(), errors.end(), 0.0) / double(errors.size()),
            errors.back(), errors[errors.size() * 4 / 5]};
}

RankingSummary rank(const std::vector<Measurement>& runs, const std::vector<double>& predicted, bool firm) {
    std::map<std::string, std::vector<size_t>> sweeps;
    for (size_t i = 0; i < runs.size(); ++i)
        if (runs[i].set == Measurement::Set::Sweep && runs[i].firm == firm)
            sweeps[runs[i].sweep].push_back(i);
    RankingSummary summary;
    for (const auto& [name, members] : sweeps) {
        for (const size_t a : members) {
            for (const size_t b : members) {
                const bool apart = runs[a].measured > 1.04 * runs[b].measured;
                summary.pairs += int(apart);
                summary.rightOrder += int(apart && predicted[a] > predicted[b]);
            }
        }
        const size_t pick = std::ranges::max(members, {}, [&](size_t i) { return predicted[i]; });
        const size_t best = std::ranges::max(members, {}, [&](size_t i) { return runs[i].measured; });
        summary.regret += (1 - runs[pick].measured / runs[best].measured) / double(sweeps.size());
    }
    summary.rightOrder /= summary.pairs;
    return summary;
}

} // namespace

double Measurement::predict(const Constants& constants) const {
    const auto figures = estimate(plan, {}, constants);
    if (!figures)
        throw std::runtime_error("no estimate for " + label);
    return set == Set::Memory ? figures->stages.at(rank).allocatedBytes / gib : figures->tokensPerGpuSecond;
}

std::vector<Measurement> measurements() {
    using enum Measurement::Set;
    std::vector<Measurement> runs;
    for (const auto& [file, set] : {std::pair{"published", Published}, {"sweeps", Sweep}, {"memory", Memory}})
        for (const Json& row : referenceRows(file))
            if (set != Memory || row["quality"] != "weak")
                runs.push_back(measurementOf(row, set));
    return runs;
}

Accuracy accuracy(const std::vector<Measurement>& runs, const std::vector<double>& predicted) {
    std::vector<double> dense;
    std::vector<double> moe;
    std::vector<double> memory;
    std::vector<double> simumax;
    for (size_t i = 0; i < runs.size(); ++i) {
        const double error = std::abs(predicted[i] / runs[i].measured - 1);
        const Architecture& a = runs[i].plan.architecture();
        if (runs[i].set == Measurement::Set::Published)
            (a.experts > 0 || a.hybrid ? moe : dense).push_back(error);
        if (runs[i].set == Measurement::Set::Memory)
            memory.push_back(error);
        if (runs[i].set == Measurement::Set::Memory && runs[i].label.starts_with("simumax"))
            simumax.push_back(error);
    }
    return {summarize(dense),
            summarize(moe),
            summarize(memory),
            summarize(simumax),
            rank(runs, predicted, true),
            rank(runs, predicted, false)};
}

} // namespace meshplan
