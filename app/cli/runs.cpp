#include "app/cli/verbs.h"
#include "model/runs/results.h"
#include "model/runs/resume.h"

namespace meshplan::cli {
namespace {

/// A cluster that cannot be reached, or a run that cannot be read, does not hide the others.
void update(History& history, const std::vector<Run>& runs, const Arguments& arguments, Output& out) {
    for (const auto& [login, group] : byLogin(runs)) {
        try {
            const Profile named = arguments.namedProfile();
            const auto isLedTo = [&](const Run& run) { return leadsTo(named, run); };
            Cluster cluster(
                arguments.has("cluster") && std::ranges::all_of(group, isLedTo) ? named : profileFor(group.front()));
            cluster.prompter = terminalPrompter(arguments);
            refresh(history, cluster, group);
        } catch (const std::runtime_error& error) {
            fmt::print(stderr, "meshplan-cli: the states on {} may be out of date: {}\n", group.front().cluster,
                       error.what());
            out.json["errors"].push_back({{"cluster", group.front().cluster}, {"message", error.what()}});
            out.status = ClusterFailed;
        }
    }
}

std::string resumeCommand(const Run& run, const Json& changes) {
    std::string command = "meshplan-cli resume " + run.id;
    const Json implied = continuationOf(run, run.plan());
    for (const auto& [key, value] : changes.items())
        if (!implied.contains(key) || implied[key] != value)
            command += fmt::format(" {} {}", flagOf(key),
                                   shellQuoted(value.is_string() ? plainText(value) : toJsonText(value)));
    if (!run.diagnosis.node.empty())
        command +=
            " --exclude-nodes " + shellQuoted(fmt::to_string(fmt::join(nodesToExclude(run, run.profile()), ",")));
    return command;
}

void explain(const Run& run, Output& out) {
    for (const JobStatus& job : run.jobs)
        out.line("  job {}  {:16} {} {}", job.id, job.step, job.state.word(), job.reason);
    for (const auto& [label, path] : placesOf(run).labelled())
        out.line("  {}: {}", label, path);
    if (const std::optional<MeasuredRates> rates = parseMeasuredRates(run.measuredRates)) {
        for (const std::string& line : describeMeasuredRates(*rates))
            out.line("  {}", line);
    }
    Issue failure = failureOf(run);
    if (!run.diagnosis.isEmpty()) {
        failure.fixes = fixesForRun(run);
        printIssues({failure}, out);
    }
    if (!run.diagnosis.line.empty())
        out.line("The log says: {}", run.diagnosis.line);
    if (!isResumable(run))
        return;
    out.json["resume"] = resumeCommand(run, failure.fixes.empty() ? Json::object() : failure.fixes.front().set);
    out.line("To continue from its last checkpoint{}: {}", failure.fixes.empty() ? "" : " with the first fix",
             plainText(out.json["resume"]));
}

} // namespace

void runRuns(const Arguments& arguments, Output& out) {
    History history;
    const bool single = !arguments.positional.empty() || arguments.has("plan");
    const std::string id = single ? namedRun(history, arguments).id : "";
    if (arguments.has("plan")) {
        out.text = history.find(id).planText;
        out.json["plan"] = parseYaml(out.text).value;
        return;
    }
    const std::string cluster = arguments.has("cluster") ? arguments.namedProfile().name : "";
    const auto chosen = [&](std::vector<Run> runs) {
        std::erase_if(runs, [&](const Run& run) {
            return (single && run.id != id) || (!cluster.empty() && run.cluster != cluster);
        });
        return runs;
    };
    const bool isLost = single && history.find(id).state == JobState::Unknown; // however old it is
    update(history, chosen(isLost ? history.all() : history.watched()), arguments, out);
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
        out.line("{}  {}  job {}  {}  {}{}{}", run.id, run.cluster, plainText(json["jobs"]), run.state.word(),
                 run.outcome(), times, winner ? "; the fastest of its trial" : "");
        if (single)
            explain(run, out);
    }
    if (out.text.empty())
        out.line("No runs yet.");
}

} // namespace meshplan::cli
