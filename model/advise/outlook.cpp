#include "model/advise/outlook.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

std::string describeBytes(double bytes) {
    if (bytes >= 1e12)
        return fmt::format("{:.1f} TB", bytes / 1e12);
    return bytes >= 1e10 ? fmt::format("{:.0f} GB", bytes / 1e9) : fmt::format("{:.2g} GB", bytes / 1e9);
}

} // namespace

Outlook::Outlook(const Plan& plan, const Site& site, const Estimate& estimate)
    : run(wholeRun(plan, site, estimate.stepSeconds)), goodput(pricedRun(plan, site, estimate.stepSeconds).goodput),
      isBenchmark(plan.isBenchmark()), countsSteps(plan.countsSteps()), lastStep(plan.steps()) {
    const double seeds = std::max<double>(1, double(plan.seeds.size()));
    if (!isBenchmark && !plan.givenChain)
        mostGpuHours = ceilingOverEstimate * run.seconds / 3600 * plan.gpus() * seeds;
}

std::string Outlook::describeCeiling() const {
    if (!mostGpuHours)
        return "";
    return fmt::format("at most {} GPU-hours{}", describeGpuHours(*mostGpuHours),
                       countsSteps ? " per billion tokens" : "");
}

std::string Outlook::describe() const {
    if (isBenchmark)
        return "";
    const std::string length = countsSteps ? "The job counts its steps from the data, and starts with one job"
                                           : fmt::format("{} steps in {}", grouped(lastStep), counted(run.jobs, "job"));
    const std::string ceiling =
        mostGpuHours ? fmt::format(" The chain renews itself, and spends {}.", describeCeiling()) : "";
    return fmt::format("{}, at {:.0f} % goodput.{} It saves {} {}, and needs {} of storage.", length, 100 * run.goodput,
                       ceiling, describeBytes(run.checkpointBytes),
                       countsSteps || run.saveInterval < lastStep ? "every " + counted(run.saveInterval, "step")
                                                                  : "at the end of each job",
                       describeBytes(run.storageBytes));
}

Json Outlook::json() const {
    const auto ofTraining = [&](const Json& value) { return isBenchmark ? Json() : value; };
    const Json ceiling = mostGpuHours ? Json(*mostGpuHours) : Json();
    return {{"steps", countsSteps ? Json() : Json(lastStep)},
            {"jobs", run.jobs},
            {"goodput", goodput},
            {"checkpoint_interval", ofTraining(run.saveInterval)},
            {"checkpoint_gb", ofTraining(run.checkpointBytes / 1e9)},
            {"storage_gb", ofTraining(run.storageBytes / 1e9)},
            {"ceiling_gpu_hours", countsSteps ? Json() : ceiling}};
}

std::string describeGpuHours(double hours) {
    return hours < 10 ? fmt::format("{:.1f}", hours) : grouped(hours);
}

} // namespace meshplan
