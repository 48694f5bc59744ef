#include "model/advise/fixes.h"
#include "model/plan/planfile.h"
#include "model/search/search.h"

namespace meshplan {
namespace {

Pins sizesOf(const Plan& plan) {
    Pins pins;
    for (const Field& field : planTable().fields()) {
        if (field.traits.isParallelSize && field.key != "vp" && appliesTo(field, plan))
            pins.fix(std::string(field.key), planTable().effective(plan, field.key));
    }
    pins.fix("fsdp", plan.fsdp);
    return pins;
}

double mostBytesOnAGpu(const Estimate& estimate) {
    return std::ranges::max(estimate.stages, {}, &StageEstimate::totalBytes).totalBytes;
}

bool isRelief(const Candidate& candidate, const Estimate& now, const Site& site) {
    return (candidate.fit == Fit::Yes || candidate.fit < now.fit) && candidate.peakBytes < now.fullest().totalBytes &&
           mostBytesOnAGpu(estimate(candidate.plan, site).value()) < mostBytesOnAGpu(now);
}

} // namespace

std::vector<Fix> memoryFixes(const Plan& plan, const Site& site, const std::stop_token& stop) {
    const std::optional<Estimate> now = estimate(plan, site);
    if (!now)
        return {};
    std::vector<Candidate> found;
    const auto attempt = [&](const Plan& start, const Pins& pins) {
        // The best layout can be safe on more memory, if its range is narrower. Only then do the next ones matter.
        for (const int top : {1, 16}) {
            const std::vector<Candidate> best = search(start, site, {.top = top, .pins = pins, .stop = stop}).best;
            const auto relief =
                std::ranges::find_if(best, [&](const Candidate& each) { return isRelief(each, *now, site); });
            if (relief != best.end())
                found.push_back(*relief);
            if (relief != best.end() || best.empty() || best.front().fit != Fit::Yes)
                return;
        }
    };
    const auto anySafe = [&] { return std::ranges::contains(found, Fit::Yes, &Candidate::fit); };
    attempt(plan, {});
    attempt(plan, sizesOf(plan));
    // Graphs and an overlapped dispatch rule out recomputing.
    Plan plainer = changed(changed(plan, withoutGraphs()), {{"moe_a2a_overlap", false},
                                                            {"wgrad_deferral_limit", 0},
                                                            {"cross_entropy", "te"},
                                                            {"distributed_optimizer", true}});
    plainer.givenGlobalBatch = int(std::min<long long>(plan.globalBatch(), 1 << 30));
    if (!anySafe())
        attempt(plainer, {});
    for (int gpus = 2 * plan.gpus(); !anySafe() && gpus <= 16384 && !stop.stop_requested(); gpus *= 2) {
        plainer.givenGpus = gpus;
        attempt(plainer, {});
    }
    std::ranges::stable_sort(found, {}, [&](const Candidate& candidate) {
        return std::tuple(candidate.plan.gpus() != plan.gpus(), candidate.fit, -candidate.tokensPerGpuSecond);
    });
    std::vector<Fix> fixes;
    for (const Candidate& candidate : found) {
        const Json set = planTable().changes(candidate.plan, plan);
        if (!set.empty() && std::ranges::find(fixes, set, &Fix::set) == fixes.end())
            fixes.push_back(
                {fmt::format("Use {} ({:.1f} GiB{}, {} tok/s/GPU)", describeChanges(set), candidate.peakBytes / gib,
                             candidate.fit == Fit::Tight ? ", tight" : "", grouped(candidate.tokensPerGpuSecond)),
                 set});
    }
    return fixes;
}

} // namespace meshplan
