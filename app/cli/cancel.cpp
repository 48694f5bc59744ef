#include "app/cli/verbs.h"
#include "model/runs/tracker.h"

namespace meshplan::cli {

void runCancel(const Arguments& arguments, Output& out) {
    History history;
    const Run before = history.find(operand(arguments, "RUN"));
    Cluster cluster(profileFor(before));
    cluster.prompter = terminalPrompter(arguments);
    const Run run = cancel(history, cluster, before);
    out.json = runJson(run);
    out.json["runs"] = Json::array({runJson(run)});
    out.line("{} {} {}", run.id, before.isOver() ? "had already ended as" : "is", run.state);
}

} // namespace meshplan::cli
