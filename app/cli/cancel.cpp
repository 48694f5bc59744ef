#include "app/cli/verbs.h"

namespace meshplan::cli {

void runCancel(const Arguments& arguments, Output& out) {
    History history;
    const Run before = namedRun(history, arguments);
    Cluster cluster(profileOf(before, arguments));
    cluster.prompter = terminalPrompter(arguments);
    const auto [run, jobs] = cancel(history, cluster, before);
    out.json = runJson(run);
    out.json.update({{"runs", Json::array({runJson(run)})}, {"cancelled", jobs}});
    if (jobs.empty())
        out.line("{} has no live job in the queue of {}; it is {}", run.id, run.cluster, run.state.word());
    else
        out.line("Cancelled {}. {} is {}", counted(std::ssize(jobs), "job"), run.id, run.state.word());
}

} // namespace meshplan::cli
