#include "model/runs/failurefixes.h"

#include "model/advise/fixes.h"
#include "model/estimate/estimate.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "model/runs/causes.h"

#include <fmt/format.h>

namespace meshplan {

std::vector<Fix> fixesForFailure(std::string_view cause, const Plan& plan, const Site& site,
                                 const std::stop_token& stop) {
    const auto valid = [&](const Json& set) { return countErrors(changed(plan, set), site) == 0; };
    if (const Json set = {{"expandable_segments", true}};
        cause == fragmentationCause && !resolve(plan).expandableSegments && valid(set))
        return {{"Use expandable segments", set}};
    if (const Json set = {{"tp_comm_overlap", false}}; cause == tensorOverlapCause && valid(set))
        return {{"Turn tensor overlap off", set}};
    if (cause == timeLimitCause && plan.isBenchmark() && plan.steps() > 1)
        return {{fmt::format("Use steps {}", plan.steps() / 2), {{"steps", plan.steps() / 2}}}};
    const auto figures = estimate(plan, site);
    if ((cause != gpuMemoryCause && cause != fragmentationCause) || !figures)
        return {};
    // The run has shown that this much is too much, whatever the estimate says; so search as if the GPU were smaller.
    Gpu smaller = *plan.gpu;
    smaller.memoryGib = std::min(smaller.memoryGib, 0.9 * figures->fullest().totalBytes / gib);
    Plan tighter = plan;
    tighter.gpu = std::make_shared<Gpu>(smaller);
    return memoryFixes(tighter, site, stop);
}

} // namespace meshplan
