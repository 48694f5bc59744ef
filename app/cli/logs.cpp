#include "app/cli/verbs.h"
#include "model/base/errors.h"
#include "model/runs/tracker.h"

#include <thread>

namespace meshplan::cli {

void runLogs(const Arguments& arguments, Output& out) {
    History history;
    Run run = history.find(operand(arguments, "RUN"));
    const std::string only = arguments.text("step");
    if (!only.empty() && std::ranges::count(run.jobs, only, &JobStatus::step) == 0)
        throw InputError("the run has no step '{}'; 'meshplan-cli runs {}' lists them", only, run.id);
    Cluster cluster(profileFor(run));
    cluster.prompter = terminalPrompter(arguments);
    const long long most = 1024LL * arguments.number("tail", 1024, 1 << 16);
    std::map<std::string, long long> offsets;
    for (int round = 0;; ++round) {
        if (run.watched)
            refresh(history, cluster, {run});
        run = history.find(run.id);
        for (const JobStatus& job : run.jobs) {
            if ((!only.empty() && job.step != only) || (job.state == "PENDING" && &job != run.currentJob()))
                continue;
            const bool first = !offsets.contains(job.step);
            const LogPiece piece = readLog(cluster, run.location().logOf(job.step), first ? -1 : offsets[job.step],
                                           first ? most : 64 * most);
            if (piece.text.empty())
                continue;
            if (first && (run.jobs.size() > 1 || piece.start > 0))
                out.line("==> {}, job {}{} <==", job.step, job.id,
                         piece.start > 0 ? fmt::format(", without its first {} bytes", piece.start) : "");
            out.text += piece.text;
            offsets[job.step] = piece.start + std::ssize(piece.text);
        }
        if (!arguments.has("follow") || run.isOver())
            break;
        if (!arguments.has("json")) {
            fmt::print("{}", std::exchange(out.text, ""));
            std::fflush(stdout);
        }
        std::this_thread::sleep_for(std::chrono::seconds(std::min(1 + round, 30)));
    }
    if (offsets.empty())
        fmt::print(stderr, "meshplan-cli: no log yet; the run is {} {}\n", run.state, run.reason);
    out.json = {{"run", run.id}, {"state", run.state}, {"log", out.text}};
}

} // namespace meshplan::cli
