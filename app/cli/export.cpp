#include "app/cli/verbs.h"
#include "model/runs/results.h"
#include "model/runs/resume.h"

namespace meshplan::cli {

void runExport(const Arguments& arguments, Output& out) {
    History history;
    const Run run = namedRun(history, arguments);
    Cluster cluster(arguments.has("cluster") ? profileOf(run, arguments) : profileToResume(run));
    cluster.prompter = terminalPrompter(arguments);
    ExportRequest request{.kind = arguments.has("adapter") ? Export::Adapter : Export::HuggingFace};
    if (arguments.has("step"))
        request.step = arguments.number("step", 0, maxSteps);
    const Submission submission = submitExport(history, cluster, run, request);
    out.json = runJson(submission.run);
    out.line("{} It writes to {}.", submission.summary(), placesOf(submission.run).exports);
}

} // namespace meshplan::cli
