#include "app/cli/verbs.h"
#include "model/plan/planfile.h"

namespace meshplan::cli {

void runCheck(const Arguments& arguments, Output& out) {
    const Site site = arguments.site();
    std::string note;
    const Plan plan = arguments.plan(site, &note);
    Verdict verdict = check(plan, site);
    addFixes(verdict, plan, site);
    const bool replicas = plan.gpus() % plan.modelParallel() == 0;
    const auto known = [](bool is, int value) { return is ? Json(value) : Json(); };
    out.json = {{"plan", completeForm(plan)},
                {"note", note},
                {"odds", verdict.estimate ? Json(describeOdds(*verdict.estimate)) : Json()},
                {"nodes", plan.nodes()},
                {"dp", known(replicas, plan.dp())},
                {"expert_dp", known(plan.gpus() % plan.expertParallel() == 0, plan.expertDp())},
                {"microbatches", known(replicas && plan.globalBatch() % (1LL * plan.microBatch * plan.dp()) == 0,
                                       plan.microbatches())}};
    if (!note.empty())
        out.line("{}", note);
    out.line("{} on {} {}: {}", plan.model->name(), plan.gpus(), plan.gpu->name,
             verdict.valid ? "will start" : "will not start");
    if (const Estimate* figures = verdict.ifStarting())
        out.line("{} | {} | dp {}, {} | {} tok/s/GPU", describeFit(*figures), counted(plan.nodes(), "node"), plan.dp(),
                 counted(plan.microbatches(), "microbatch", "es"), grouped(figures->tokensPerGpuSecond));
    printOutlook(plan, site, verdict, out);
    printVerdict(verdict, out);
}

} // namespace meshplan::cli
