#include "model/cluster/slurm/status.h"

#include "model/base/template.h"
#include "model/cluster/slurm/endings.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

/// Reads the lines of poll.sh.
class StatusReader {
public:
    void read(const std::string& line) {
        static const std::map<std::string, StateSource> sources{
            {"left", StateSource::Files}, {"sacct", StateSource::Accounting}, {"queue", StateSource::Queue}};
        Strings cells = split(line, '|');
        cells.resize(std::max<size_t>(cells.size(), 5));
        const std::string& kind = cells[0];
        if (sources.contains(kind))
            readReport(sources.at(kind), cells);
        else if (kind == "run")
            readRun(cells);
        else if (kind == "job")
            readJob(cells);
        else if (line.starts_with("said|"))
            readMessage(line.substr(line.find('|') + 1));
    }

    std::map<std::string, RunStatus> finish() {
        for (auto& [tag, run] : m_runs) {
            for (JobStatus& job : run.jobs) {
                if (const auto report = m_reports.find({job.id, tag + "-" + job.step}); report != m_reports.end())
                    job = {job.step, job.id, report->second.state, report->second.reason, report->second.source};
            }
        }
        return m_runs;
    }

private:
    /// SOURCE|ID|STATE|REASON|NAME
    void readReport(StateSource source, const Strings& cells) {
        const auto id = toNumber<long long>(cells[1]);
        const Strings state = words(cells[2], " "); // sacct adds "by UID"
        if (!id || state.empty())
            return;
        JobStatus& report = m_reports[{*id, cells[4]}];
        if (source >= report.source)
            report = {.state = JobState::named(state.front()),
                      .reason = cells[3] == "None" ? "" : cells[3],
                      .source = source};
    }

    /// run|TAG|OUTCOME|FINISHED_SEEDS
    void readRun(const Strings& cells) {
        static const std::map<std::string, Outcome> outcomes{
            {"submitted", Outcome::Submitted}, {"abandoned", Outcome::Abandoned}, {"unreadable", Outcome::Unreadable}};
        m_current = &m_runs[cells[1]];
        *m_current = {.outcome = outcomes.contains(cells[2]) ? outcomes.at(cells[2]) : Outcome::Open,
                      .finishedSeeds = toNumber<int>(cells[3]).value_or(0)};
    }

    /// job|ID|STEP
    void readJob(const Strings& cells) {
        if (const auto id = toNumber<long long>(cells[1]); id && m_current != nullptr)
            m_current->jobs.push_back({.step = cells[2], .id = *id, .state = JobState::Unknown});
    }

    void readMessage(const std::string& text) {
        if (m_current != nullptr)
            m_current->message += m_current->message.empty() ? text : "\n" + text;
    }

    std::map<std::string, RunStatus> m_runs;
    std::map<std::pair<long long, std::string>, JobStatus> m_reports; ///< by id and name
    RunStatus* m_current = nullptr;
};

} // namespace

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
    Json cancellations = Json::array();
    for (const SlurmEnding& ending : slurmCancellations)
        cancellations.push_back({{"pattern", shellQuoted(ending.pattern)}, {"state", JobState(ending.state).word()}});
    return parseStatus(cluster.run(fillTemplate("slurm/poll.sh", {{"runs", list}, {"cancellations", cancellations}})));
}

std::map<std::string, RunStatus> parseStatus(std::string_view output) {
    StatusReader reader;
    for (const std::string& line : words(output, "\n"))
        reader.read(line);
    return reader.finish();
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
