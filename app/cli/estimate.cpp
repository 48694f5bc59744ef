#include "app/cli/verbs.h"
#include "model/blocks/blocks.h"

namespace meshplan::cli {
namespace {

void printStages(const Estimate& estimate, Output& out) {
    out.line("\nGiB on each GPU\nstage  weights    grads  optimizer  activations   loss  other    total  range");
    for (int rank = 0; const StageEstimate& stage : estimate.stages) {
        Json breakdown;
        for (size_t part = 0; part < stage.bytes.size(); ++part)
            breakdown[std::string(memoryPartNames[part].key)] = stage.bytes[part] / gib;
        using enum MemoryPart;
        const auto partGib = [&](MemoryPart part) { return stage.part(part) / gib; };
        out.line("{:5} {:8.1f} {:8.1f} {:10.1f} {:12.1f} {:6.1f} {:6.1f} {:8.1f}  {:.1f} to {:.1f}", rank,
                 partGib(Weights), partGib(Gradients), partGib(Optimizer), partGib(Activations), partGib(Loss),
                 partGib(Workspace) + partGib(Slack) + partGib(Runtime), stage.totalBytes / gib, stage.lowBytes / gib,
                 stage.highBytes / gib);
        out.json["stages"].push_back({{"pp_rank", rank++},
                                      {"parameters", std::llround(stage.parameters)},
                                      {"static_gib", stage.staticBytes / gib},
                                      {"peak_allocated_gib", stage.allocatedBytes / gib},
                                      {"peak_total_gib", stage.totalBytes / gib},
                                      {"range_gib", {stage.lowBytes / gib, stage.highBytes / gib}},
                                      {"breakdown", breakdown}});
    }
}

} // namespace

void runEstimate(const Arguments& arguments, Output& out) {
    const Site site = arguments.site();
    const Plan plan = arguments.plan(site);
    const Verdict verdict = check(plan, site);
    out.json = {{"parameters", std::llround(parameterCount(*plan.model))}, {"stages", Json::array()}};
    if (verdict.estimate) {
        const Estimate& e = *verdict.estimate;
        const Throughput rate = throughput(plan, site, e.stepSeconds);
        const auto ofRun = [&](const Json& figure) { return rate.isForSample ? Json() : figure; };
        const auto factor = site.timeFactors.find(plan.gpu->id);
        out.json.update({{"step_seconds", e.stepSeconds},
                         {"step_seconds_range", {e.stepSeconds / (1 + e.timeError), e.stepSeconds / (1 - e.timeError)}},
                         {"tokens_per_s_per_gpu", e.tokensPerGpuSecond},
                         {"model_tflops_per_gpu", rate.modelTflopsPerGpu},
                         {"mfu", rate.mfu},
                         {"tokens", ofRun(rate.tokens)},
                         {"days", ofRun(rate.days)},
                         {"gpu_hours", ofRun(rate.gpuHours)},
                         {"cost", ofRun(rate.cost ? Json(*rate.cost) : Json())},
                         {"capacity_gib", e.capacityBytes / gib},
                         {"odds", describeOdds(e)},
                         {"unmeasured", unmeasuredFeatures(plan)},
                         {"calibration", factor == site.timeFactors.end() ? Json() : Json(factor->second)}});
        out.line("{} ({} parameters) on {} {}\n{}", plan.model->name(), abbreviated(parameterCount(*plan.model)),
                 plan.gpus(), plan.gpu->name, describeFit(e));
        out.line("{:.3g} s a step (± {:.0f} %), {} tok/s/GPU, {:.0f} TFLOP/s/GPU, {:.0f} % MFU", e.stepSeconds,
                 100 * e.timeError, grouped(e.tokensPerGpuSecond), rate.modelTflopsPerGpu, 100 * rate.mfu);
        out.line("{} for {}", describeDuration(86400 * rate.days), describeSpending(rate));
        printOutlook(plan, site, verdict, out);
        if (factor != site.timeFactors.end())
            out.line("Calibrated: runs on {} took {:.2f} times the plain estimate.", site.profile.name, factor->second);
        printStages(e, out);
        out.line("\nWhere a step goes");
        for (size_t part = 0; part < e.seconds.size(); ++part) {
            out.json["time_breakdown"][std::string(timePartNames[part].key)] = e.seconds[part];
            if (e.seconds[part] > 0.0005 * e.stepSeconds)
                out.line("{:5.1f} %  {}", 100 * e.seconds[part] / e.stepSeconds, timePartNames[part].label);
        }
    }
    printVerdict(verdict, out);
    if (verdict.validButForRelease && !verdict.overflows())
        out.status = Fine;
}

} // namespace meshplan::cli
