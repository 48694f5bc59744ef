#include "app/cli/verbs.h"
#include "model/blocks/blocks.h"
#include "model/estimate/calibrate.h"
#include "model/estimate/steprange.h"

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
                                      {"peak_reserved_gib", stage.allocatedBytes / gib + partGib(Slack)},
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
        const std::optional<double> factor = calibrationFactor(plan, site);
        const StepRange range = stepRange(plan, site);
        const bool isMeasured = site.calibrationOf(*plan.gpu).measured.has_value();
        out.json.update({{"step_seconds", e.stepSeconds},
                         {"step_seconds_range", {range.fastSeconds, range.slowSeconds}},
                         {"tokens_per_s_per_gpu", e.tokensPerGpuSecond},
                         {"model_tflops_per_gpu", rate.modelTflopsPerGpu},
                         {"mfu", rate.mfu},
                         {"tokens", ofRun(rate.tokens)},
                         {"days", ofRun(rate.days)},
                         {"gpu_hours", ofRun(rate.gpuHours)},
                         {"cost", ofRun(rate.cost ? Json(*rate.cost) : Json())},
                         {"capacity_gib", e.capacityBytes / gib},
                         {"odds", describeOdds(e)},
                         {"unmeasured", unmeasuredFeatures(plan, site)},
                         {"calibration", factor ? Json(*factor) : Json()},
                         {"measured", isMeasured}});
        out.line("{} ({} parameters) on {} {}\n{}", plan.model->name(), abbreviated(parameterCount(*plan.model)),
                 plan.gpus(), plan.gpu->name, describeFit(e));
        out.line("{:.3g} s a step ({}), {} tok/s/GPU, {:.0f} TFLOP/s/GPU, {:.0f} % MFU", e.stepSeconds,
                 range.describe(), grouped(e.tokensPerGpuSecond), rate.modelTflopsPerGpu, 100 * rate.mfu);
        out.line("{} for {}", describeDuration(86400 * rate.days), describeSpending(rate));
        printOutlook(plan, site, verdict, out);
        if (isMeasured)
            out.line("The rates of the GPUs and links are those that 'measure' found on {}.", site.profile.name);
        if (factor)
            out.line("Calibrated: runs on {} put this plan at {:.2f} times the plain estimate.", site.profile.name,
                     *factor);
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
