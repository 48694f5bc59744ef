#include "app/cli/verbs.h"
#include "model/base/errors.h"

#include <thread>

namespace meshplan::cli {
namespace {

constexpr long long pieceBytes = 16 << 20;
constexpr int mostKib = 1 << 30;

/// Prints a run's logs piece by piece, so that a log of any size can pass, and remembers how far it has come.
class LogPrinter {
public:
    LogPrinter(Cluster& cluster, const Arguments& arguments, Output& out)
        : m_cluster(cluster), m_out(out), m_streams(!arguments.has("json")), m_fromStart(arguments.has("head")),
          m_wantedBytes(1024LL * arguments.number(m_fromStart ? "head" : "tail", 1024, mostKib)) {}

    [[nodiscard]] bool foundAny() const { return !m_offsets.empty(); }

    void printNews(const Run& run, const JobStatus& job) {
        const std::string path = run.location().logOf(job.step);
        const long long size = readLog(m_cluster, path, 0, 0).fileSize;
        if (size == 0)
            return;
        if (!m_offsets.contains(job.step)) {
            const long long skipped = m_fromStart ? 0 : std::max(0LL, size - m_wantedBytes);
            m_offsets[job.step] = skipped;
            if (run.jobs.size() > 1 || skipped > 0)
                m_out.line("==> {}, job {}{} <==", job.step, job.id,
                           skipped > 0 ? fmt::format(", without its first {} bytes", skipped) : "");
        }
        const long long end = m_fromStart ? std::min(size, m_wantedBytes) : size;
        for (long long& offset = m_offsets[job.step]; offset < end;) {
            const LogPiece piece = readLog(m_cluster, path, offset, std::min(pieceBytes, end - offset));
            if (piece.text.empty())
                return;
            offset = piece.start + std::ssize(piece.text);
            m_out.text += piece.text;
            if (m_streams) {
                fmt::print("{}", std::exchange(m_out.text, ""));
                std::fflush(stdout);
            }
        }
    }

private:
    Cluster& m_cluster;
    Output& m_out;
    bool m_streams;
    bool m_fromStart;
    long long m_wantedBytes;
    std::map<std::string, long long> m_offsets; ///< by step
};

} // namespace

void runLogs(const Arguments& arguments, Output& out) {
    History history;
    Run run = namedRun(history, arguments);
    const std::string only = arguments.text("step");
    if (!only.empty() && !std::ranges::contains(run.jobs, only, &JobStatus::step))
        throw InputError("the run has no step '{}'; 'meshplan-cli runs {}' lists them", only, run.id);
    Cluster cluster(profileOf(run, arguments));
    cluster.prompter = terminalPrompter(arguments);
    LogPrinter printer(cluster, arguments, out);
    for (int round = 0;; ++round) {
        if (run.watched || run.state == JobState::Unknown)
            refresh(history, cluster, {run});
        run = history.find(run.id);
        for (const JobStatus& job : run.jobs)
            if ((only.empty() || job.step == only) && (job.state != JobState::Pending || &job == run.currentJob()))
                printer.printNews(run, job);
        if (!arguments.has("follow") || run.isOver())
            break;
        std::this_thread::sleep_for(std::chrono::seconds(std::min(1 + round, 30)));
    }
    if (!printer.foundAny())
        fmt::print(stderr, "meshplan-cli: no log yet; the run is {} {}\n", run.state.word(), run.reason);
    out.json = {{"run", run.id}, {"state", run.state.word()}, {"log", out.text}};
}

} // namespace meshplan::cli
