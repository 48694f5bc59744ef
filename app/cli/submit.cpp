#include "app/cli/verbs.h"
#include "model/cluster/submission.h"
#include "model/runs/tracker.h"
#include "model/search/search.h"

namespace meshplan::cli {
namespace {

Json report(const Submission& submission, Output& out) {
    Json json = runJson(submission.run);
    json.update({{"expected_start", submission.checked.expectedStart}, {"warning", submission.checked.warning}});
    out.line("{}\n  in {}", submission.summary(), submission.run.folder);
    return json;
}

} // namespace

void runSubmit(const Arguments& arguments, Output& out) {
    const Site site = arguments.cluster();
    std::vector<Plan> plans{arguments.plan(site)};
    if (arguments.has("top")) {
        SearchOptions options{.top = arguments.number("top", 3, 10)};
        for (const std::string& pin : arguments.all("pin"))
            options.pins.add(pin);
        if (const SearchResult result = search(plans.front(), site, options); !result.best.empty()) {
            plans.clear();
            std::ranges::transform(result.best, std::back_inserter(plans), &Candidate::plan);
        }
    }
    Verdict verdict = check(plans.front(), site);
    addFixes(verdict, plans.front(), site);
    printVerdict(verdict, out);
    if (!verdict.valid || (verdict.overflows() && !arguments.has("force"))) {
        out.line("Not submitted.{}", verdict.valid ? " To try it all the same, add --force." : "");
        return;
    }
    out.status = Fine;
    Cluster cluster(site.profile);
    cluster.prompter = terminalPrompter(arguments);
    if (arguments.has("test-only")) {
        const Preflight checked = preflight(cluster, plans.front(), renderJob(plans.front(), site));
        out.json.update({{"expected_start", checked.expectedStart}, {"warning", checked.warning}});
        out.line("Slurm would take this job, and start it at {}. {}", checked.expectedStart, checked.warning);
        return;
    }
    History history;
    if (!arguments.has("top"))
        return out.json.update(report(submit(history, cluster, plans.front(), site), out));
    for (const Submission& submission : submitTrial(history, cluster, plans, site))
        out.json["runs"].push_back(report(submission, out));
    out.line("When they have ended, 'meshplan-cli runs' names the winner.");
}

} // namespace meshplan::cli
