#include "model/cluster/status.h"

#include "model/base/template.h"

#include <fmt/ranges.h>

namespace meshplan {

std::map<std::string, RunStatus> pollRuns(Cluster& cluster, const std::vector<RunLocation>& runs) {
    Json list = Json::array();
    for (const RunLocation& run : runs) {
        Strings known;
        for (const JobStatus& job : run.knownJobs)
            known.push_back(fmt::format("{} {}", job.step, job.id));
        list.push_back({{"tag", shellQuoted(run.tag)},
                        {"folder", shellQuoted(run.folder)},
                        {"known", shellQuoted(fmt::format("{}", fmt::join(known, "\n")))},
                        {"settle", run.settle}});
    }
    return parseStatus(cluster.run(fillTemplate("poll.sh", {{"runs", list}})));
}

std::map<std::string, RunStatus> parseStatus(std::string_view output) {
    static const std::map<std::string, StateSource> sources{
        {"left", StateSource::Files}, {"sacct", StateSource::Accounting}, {"queue", StateSource::Queue}};
    static const std::map<std::string, Outcome> outcomes{
        {"submitted", Outcome::Submitted}, {"abandoned", Outcome::Abandoned}, {"unreadable", Outcome::Unreadable}};
    std::map<std::string, RunStatus> runs;
    std::map<std::pair<long long, std::string>, JobStatus> reports; // by id and name
    RunStatus* current = nullptr;
    for (const std::string& line : words(output, "\n")) {
        Strings cells = split(line, '|');
        cells.resize(std::max<size_t>(cells.size(), 5));
        const auto id = toNumber<long long>(cells[1]);
        if (sources.contains(cells[0]) && id && !trimmed(cells[2]).empty()) { // SOURCE|ID|STATE|REASON|NAME
            JobStatus& report = reports[{*id, cells[4]}];
            if (sources.at(cells[0]) >= report.source)
                report = {.state = JobState::named(words(cells[2], " ").front()), // sacct adds "by UID"
                          .reason = cells[3] == "None" ? "" : cells[3],
                          .source = sources.at(cells[0])};
        } else if (cells[0] == "run") {
            current = &runs[cells[1]];
            *current = {.outcome = outcomes.contains(cells[2]) ? outcomes.at(cells[2]) : Outcome::Open,
                        .finishedSeeds = toNumber<int>(cells[3]).value_or(0)};
        } else if (cells[0] == "job" && id && current != nullptr) {
            current->jobs.push_back({.step = cells[2], .id = *id, .state = JobState::Unknown});
        } else if (line.starts_with("said|") && current != nullptr) {
            current->message += (current->message.empty() ? "" : "\n") + line.substr(5);
        }
    }
    for (auto& [tag, run] : runs)
        for (JobStatus& job : run.jobs)
            if (const auto report = reports.find({job.id, tag + "-" + job.step}); report != reports.end())
                job = {job.step, job.id, report->second.state, report->second.reason, report->second.source};
    return runs;
}

std::vector<long long> cancelJobs(Cluster& cluster, const std::vector<JobStatus>& jobs) {
    std::vector<long long> ids;
    for (const JobStatus& job : jobs)
        if (job.source == StateSource::Queue && !job.state.isFinal())
            ids.insert(ids.begin(), job.id);
    if (!ids.empty())
        cluster.run(fmt::format("scancel {}", fmt::join(ids, " ")));
    return ids;
}

LogPiece readLog(Cluster& cluster, const std::string& path, long long offset, long long most) {
    const std::string output = cluster.run(fmt::format(R"(file={}; start={}; most={}
size=$(stat -c %s "$file" 2>/dev/null) || size=0
((start >= 0 && start <= size)) || start=$((size > most ? size - most : 0))
echo "$start $size"
((size == 0)) || tail -c +$((start + 1)) "$file" | head -c $((size - start < most ? size - start : most)))",
                                                       shellQuoted(path), offset, most));
    const size_t end = output.find('\n');
    Strings head = words(output.substr(0, end), " ");
    head.resize(2);
    return {end == std::string::npos ? "" : output.substr(end + 1), toNumber<long long>(head[0]).value_or(0),
            toNumber<long long>(head[1]).value_or(0)};
}

} // namespace meshplan
