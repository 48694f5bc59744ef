#include "app/cli/verbs.h"
#include "model/advise/outlook.h"
#include "model/base/errors.h"
#include "model/plan/planfile.h"
#include "model/runs/measuring.h"
#include "model/search/search.h"

namespace meshplan::cli {
namespace {

Json report(const Submission& submission, Output& out) {
    Json json = runJson(submission.run);
    json.update({{"expected_start", submission.checked.expectedStart},
                 {"warning", submission.checked.warning},
                 {"data", submission.checked.data}});
    out.line("{}\n  in {}", submission.summary(), submission.run.folder);
    return json;
}

void reportTest(const Preflight& checked, Output& out) {
    out.json.update({{"expected_start", checked.expectedStart}, {"warning", checked.warning}, {"data", checked.data}});
    out.line("Slurm would take this job, and start it at {}. {}", checked.expectedStart, checked.warning);
    for (const std::string& found : checked.data)
        out.line("{}", found);
}

void runTrial(const Arguments& arguments, const Plan& plan, const Site& site, Output& out) {
    const int steps = arguments.planKeys.contains("steps") ? plan.steps() : trialSteps;
    const Json brief = trialChanges(plan, steps);
    for (const auto& [key, value] : arguments.planKeys.items())
        if (brief.contains(key) && key != "steps" && key != "data") // the data decides which layouts are safe
            throw InputError("{} has no effect with --top, which submits short benchmarks", flagOf(key));
    SearchOptions options{.top = arguments.number("top", 3, 10)};
    for (const std::string& pin : arguments.all("pin"))
        options.pins.add(pin);
    const SearchResult result = search(plan, site, options);
    if (result.best.empty()) {
        printVerdict(check(changed(plan, options.pins.values()), site), out);
        out.line("Not submitted: the search found no layout that starts and fits. {}", result.obstacle);
        out.status = BadPlan;
        return;
    }
    std::vector<Plan> plans;
    std::ranges::transform(result.best, std::back_inserter(plans), &Candidate::plan);
    if (!mayBeSubmitted(plans.front(), site, arguments.has("force"), out))
        return;
    Cluster cluster(site.profile);
    cluster.prompter = terminalPrompter(arguments);
    if (arguments.has("test-only"))
        return reportTest(checkSubmission(cluster, changed(plans.front(), brief), site, {}), out);
    History history;
    for (const Submission& submission : submitTrial(history, cluster, plans, site, steps))
        out.json["runs"].push_back(report(submission, out));
    out.line("When they have ended, 'meshplan-cli runs' names the winner.");
}

} // namespace

bool mayBeSubmitted(const Plan& plan, const Site& site, bool mayOverflow, Output& out) {
    Verdict verdict = check(plan, site);
    addFixes(verdict, plan, site);
    printVerdict(verdict, out);
    if (!verdict.valid || (verdict.overflows() && !mayOverflow)) {
        out.line("Not submitted.{}", verdict.valid ? " To try it all the same, add --force." : "");
        return false;
    }
    out.status = Fine;
    return true;
}

void submitOrTest(Cluster& cluster, const Plan& plan, const Site& site, SubmitOptions options,
                  const Arguments& arguments, Output& out) {
    if (arguments.has("adopt-checkpoints"))
        options.unrecorded = Unrecorded::Adopt;
    try {
        if (const std::optional<Estimate> figures = estimate(plan, site)) {
            const Outlook outlook(plan, site, *figures);
            out.json["ceiling_gpu_hours"] = outlook.json()["ceiling_gpu_hours"];
            if (arguments.has("test-only") && !outlook.isBenchmark)
                out.line("{}", outlook.describe());
        }
        if (arguments.has("test-only"))
            return reportTest(checkSubmission(cluster, plan, site, options), out);
        History history;
        out.json.update(report(submit(history, cluster, plan, site, options), out));
    } catch (const ConsentNeeded& error) {
        throw ClusterError(
            fmt::format("{}\nIf they are this plan's, and no job still writes there, add "
                        "--adopt-checkpoints to continue from them. If not, choose another checkpoint_dir.",
                        error.what()));
    }
}

void runSubmit(const Arguments& arguments, Output& out) {
    const Site site = arguments.cluster();
    const Plan plan = arguments.plan(site);
    if (arguments.has("top"))
        return runTrial(arguments, plan, site, out);
    if (arguments.has("adopt-checkpoints") && (plan.isBenchmark() || plan.checkpointDir.empty()))
        throw InputError("--adopt-checkpoints has no effect without your own data and a checkpoint_dir");
    if (!mayBeSubmitted(plan, site, arguments.has("force"), out))
        return;
    Cluster cluster(site.profile);
    cluster.prompter = terminalPrompter(arguments);
    submitOrTest(cluster, plan, site, {}, arguments, out);
}

void runMeasure(const Arguments& arguments, Output& out) {
    Cluster cluster(arguments.cluster().profile);
    cluster.prompter = terminalPrompter(arguments);
    MeasureRequest request;
    if (arguments.has("nodes"))
        request.nodes = arguments.number("nodes", 2, 2);
    if (arguments.has("gpus-per-node"))
        request.gpusPerNode = arguments.number("gpus-per-node", 1, 1024);
    History history;
    const Submission submission = submitMeasurement(history, cluster, request);
    out.json = report(submission, out);
    out.line("When it has ended, 'meshplan-cli runs {}' reads its results, which then enter every estimate for {}.",
             submission.run.id, submission.run.cluster);
}

} // namespace meshplan::cli
