#include "model/runs/history.h"

#include "model/base/errors.h"
#include "model/runs/migrations.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

/// The columns that hold a member as it is: `visit(name, member)` for each.
template <typename AnyRun, typename Visit>
void columns(AnyRun& run, Visit visit) {
    visit("id", run.id);
    visit("created", run.created);
    visit("name", run.name);
    visit("cluster", run.cluster);
    visit("profile", run.profileText);
    visit("plan", run.planText);
    visit("folder", run.folder);
    visit("trial", run.trial);
    visit("reason", run.reason);
    visit("finished", run.finished);
    visit("watched", run.watched);
    visit("gpu", run.gpu);
    visit("estimated_seconds", run.estimatedSeconds);
    visit("estimated_bytes", run.estimatedBytes);
    visit("measured_seconds", run.measuredSeconds);
    visit("measured_bytes", run.measuredBytes);
    visit("measured_rates", run.measuredRates);
    visit("diagnosis", run.diagnosis.cause);
    visit("failure_line", run.diagnosis.line);
    visit("failed_node", run.diagnosis.node);
    visit("can_calibrate", run.canCalibrate);
    visit("calibrates", run.calibrates);
}

/// A run as one row.
struct Cells {
    explicit Cells(const Run& run) {
        const auto add = [&](const char* name, const auto& value) {
            names.emplace_back(name);
            values.push_back(value);
        };
        columns(run, add);
        Json jobs = Json::array();
        for (const JobStatus& job : run.jobs)
            jobs.push_back({{"step", job.step}, {"id", job.id}, {"state", job.state.word()}, {"reason", job.reason}});
        add("state", run.state.word());
        add("jobs", toJsonText(jobs));
    }

    [[nodiscard]] std::string columnList() const { return fmt::format("({})", fmt::join(names, ", ")); }
    [[nodiscard]] std::string placeholders() const {
        return fmt::format("({})", fmt::join(Strings(names.size(), "?"), ", "));
    }

    Strings names;
    Json values = Json::array();
};

Run runOf(const Json& row) {
    Run run;
    columns(run, [&]<typename Value>(const char* name, Value& member) {
        if constexpr (std::is_same_v<Value, bool>)
            member = row.at(name) != 0;
        else
            row.at(name).get_to(member);
    });
    run.state = JobState::named(plainText(row.at("state")));
    for (const Json& job : fromJsonText(plainText(row.at("jobs"))))
        run.jobs.push_back(
            {job.at("step"), job.at("id"), JobState::named(plainText(job.at("state"))), job.at("reason")});
    return run;
}

} // namespace

Path History::defaultPath() {
    return dataFolder() / "history.sqlite";
}

History::History(Path file) : m_database(std::move(file)) {
    migrate(m_database, historyMigrations());
}

std::vector<Run> History::select(const std::string& condition, const Json& parameters) const {
    std::vector<Run> runs;
    std::ranges::transform(
        m_database.query(fmt::format("SELECT * FROM runs WHERE {} ORDER BY created DESC, rowid DESC", condition),
                         parameters),
        std::back_inserter(runs), runOf);
    return runs;
}

void History::add(const Run& run) {
    const Cells cells(run);
    m_database.execute(fmt::format("INSERT INTO runs {} VALUES {}", cells.columnList(), cells.placeholders()),
                       cells.values);
}

Run History::change(const std::string& id, const std::function<void(Run&)>& edit) {
    Run run;
    m_database.transact([&] {
        run = select("id = ?", Json::array({id})).at(0);
        edit(run);
        Cells cells(run);
        cells.values.push_back(id);
        m_database.execute(
            fmt::format("UPDATE runs SET {} = {} WHERE id = ?", cells.columnList(), cells.placeholders()),
            cells.values);
    });
    return run;
}

std::vector<Run> History::all() const {
    return select("1");
}

std::vector<Run> History::watched() const {
    return select("watched OR (state = ? AND created > unixepoch('now', '-30 days'))",
                  Json::array({JobState(JobState::Unknown).word()}));
}

Run History::find(const std::string& name, const std::string& cluster) const {
    const Json parameters = Json::array({name, cluster});
    for (const char* condition :
         {"id = ?1", "EXISTS (SELECT 1 FROM json_each(jobs) WHERE CAST(value ->> 'id' AS TEXT) = ?1)",
          "instr(id, ?1)"}) {
        std::vector<Run> found = select(fmt::format("{} AND ?2 IN ('', cluster)", condition), parameters);
        if (found.size() > 1)
            throw InputError("'{}' could be any of {} runs, such as {} on {} and {} on {}", name, found.size(),
                             found[0].id, found[0].cluster, found[1].id, found[1].cluster);
        if (found.size() == 1)
            return std::move(found.front());
    }
    throw InputError("there is no run '{}'{}; 'meshplan-cli runs' lists them", name,
                     cluster.empty() ? "" : " on " + cluster);
}

std::vector<Run> History::calibrating(const std::string& cluster) const {
    return select("cluster = ? AND calibrates AND can_calibrate", Json::array({cluster}));
}

} // namespace meshplan
