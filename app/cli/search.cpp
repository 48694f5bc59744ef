#include "model/search/search.h"
#include "app/cli/verbs.h"
#include "model/plan/planfile.h"

namespace meshplan::cli {

void runSearch(const Arguments& arguments, Output& out) {
    const Site site = arguments.site();
    const Plan plan = arguments.plan(site);
    SearchOptions options{.top = arguments.number("top", 10, 100'000), .exhaustive = arguments.has("exhaustive")};
    for (const std::string& pin : arguments.all("pin"))
        options.pins.add(pin);
    const SearchResult result =
        arguments.has("scaling") ? searchScaling(plan, site, options) : search(plan, site, options);
    out.json = {{"estimated", result.estimated}, {"results", Json::array()}};
    if (result.best.empty()) {
        if (result.obstacle.empty())
            out.line("No layout fits. More GPUs, a shorter sequence or fewer pins may help; --scaling finds the fewest "
                     "GPUs that do.");
        else
            out.line("No layout would start. {}", result.obstacle);
        Verdict verdict = check(changed(plan, options.pins.values()), site);
        printIssues(verdict.issues, out);
        out.status = BadPlan;
        return;
    }
    out.line(" gpus  tp  pp  vp  cp  ep etp  mb  tok/s/GPU    GiB  fits      days  GPU-hours");
    for (const Candidate& candidate : result.best) {
        const Plan& p = candidate.plan;
        const Throughput rate = throughput(p, site, candidate.stepSeconds);
        const Json training = trainingChanges(plan, p);
        const std::string extras =
            describeExtras(p) + (training.empty() ? "" : " (makes " + describeChanges(training) + ")");
        out.line("{:5} {:3} {:3} {:3} {:3} {:3} {:3} {:3} {:>10} {:6.1f}  {:5} {:8.3g} {:>10}  {}", p.gpus(), p.tp,
                 p.pp, p.vp, p.cp, p.ep, p.etp(), p.microBatch, grouped(candidate.tokensPerGpuSecond),
                 candidate.peakBytes / gib, fitNames[size_t(candidate.fit)], rate.days, grouped(rate.gpuHours), extras);
        out.json["results"].push_back({{"plan", statedForm(p)},
                                       {"training_changes", training},
                                       {"fits", fitNames[size_t(candidate.fit)]},
                                       {"tokens_per_s_per_gpu", candidate.tokensPerGpuSecond},
                                       {"peak_total_gib", candidate.peakBytes / gib},
                                       {"step_seconds", candidate.stepSeconds},
                                       {"unmeasured", unmeasuredFeatures(p, site)},
                                       {"days", rate.days},
                                       {"gpu_hours", rate.gpuHours}});
    }
    if (!arguments.has("scaling")) {
        out.json["tied"] = result.tiedCount();
        if (result.tiedCount() > 1)
            out.line("{} 'meshplan-cli submit --top 3' queues one.", result.describeTie());
    }
    out.line("{} estimated in full.", counted(result.estimated, "layout"));
}

} // namespace meshplan::cli
