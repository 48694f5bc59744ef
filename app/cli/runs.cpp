#include "app/cli/verbs.h"
#include "model/runs/diagnosis.h"
#include "model/runs/tracker.h"

namespace meshplan::cli {
namespace {

/// A cluster that cannot be reached does not hide the runs of the others.
void update(History& history, const std::vector<Run>& runs, const Arguments& arguments, Output& out) {
    for (const auto& [login, group] : byLogin(runs)) {
        try {
            Cluster cluster(profileFor(group.front()));
            cluster.prompter = terminalPrompter(arguments);
            refresh(history, cluster, group);
        } catch (const ClusterError& error) {
            fmt::print(stderr, "meshplan-cli: the states on {} may be out of date: {}\n", group.front().cluster,
                       error.what());
            out.json["errors"].push_back({{"cluster", group.front().cluster}, {"message", error.what()}});
            out.status = ClusterFailed;
        }
    }
}

void explain(const Run& run, Output& out) {
    for (const JobStatus& job : run.jobs)
        out.line("  job {}  {:16} {} {}", job.id, job.step, job.state, job.reason);
    if (run.diagnosis.empty())
        return;
    printIssues({{.rule = "diagnosis",
                  .message = adviceFor(run.diagnosis),
                  .fixes = fixesForFailure(run.diagnosis, run.plan(), {run.profile()})}},
                out);
}

} // namespace

void runRuns(const Arguments& arguments, Output& out) {
    History history;
    const bool single = !arguments.positional.empty() || arguments.has("plan");
    const std::string id = single ? history.find(operand(arguments, "RUN")).id : "";
    if (arguments.has("plan")) {
        out.text = history.find(id).planText;
        out.json["plan"] = parseYaml(out.text).value;
        return;
    }
    const std::string cluster = arguments.has("cluster") ? arguments.site().profile.name : "";
    const auto chosen = [&](std::vector<Run> runs) {
        std::erase_if(runs, [&](const Run& run) {
            return (single && run.id != id) || (!cluster.empty() && run.cluster != cluster);
        });
        return runs;
    };
    update(history, chosen(history.watched()), arguments, out);
    const std::vector<Run> everything = history.all();
    const auto winners = trialWinners(everything);
    out.json["runs"] = Json::array();
    for (const Run& run : chosen(everything)) {
        const bool winner = winners.contains(run.trial) && winners.at(run.trial) == run.id;
        Json& json = out.json["runs"].emplace_back(runJson(run));
        json["winner"] = winner;
        const std::string times = run.measuredSeconds > 0 ? fmt::format("; {:.3g} s a step, estimated {:.3g}",
                                                                        run.measuredSeconds, run.estimatedSeconds)
                                                          : "";
        out.line("{}  {}  job {}  {}  {}{}{}", run.id, run.cluster, plainText(json["jobs"]), run.state, run.outcome(),
                 times, winner ? "; the fastest of its trial" : "");
        if (single)
            explain(run, out);
    }
    if (out.text.empty())
        out.line("No runs yet.");
}

} // namespace meshplan::cli
