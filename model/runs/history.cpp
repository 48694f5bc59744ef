#include "model/runs/history.h"

#include "model/base/errors.h"
#include "model/base/numbers.h"

#include <fmt/ranges.h>
#include <sqlite3.h>

namespace meshplan {
namespace {

/// The columns that hold a member as it is: `visit(name, member)` for each. Statements find the id as ?1.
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
    visit("diagnosis", run.diagnosis);
    visit("can_calibrate", run.canCalibrate);
    visit("calibrates", run.calibrates);
}

constexpr const char* schema = R"(CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY, created INTEGER, name TEXT, cluster TEXT, profile TEXT, plan TEXT, folder TEXT, trial TEXT,
    state TEXT, reason TEXT, jobs TEXT, finished INTEGER, watched INTEGER, gpu TEXT, estimated_seconds REAL,
    estimated_bytes REAL, measured_seconds REAL, measured_bytes REAL, diagnosis TEXT, can_calibrate INTEGER,
    calibrates INTEGER))";

Json cellOf(sqlite3_stmt* statement, int column) {
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER: return sqlite3_column_int64(statement, column);
    case SQLITE_FLOAT: return sqlite3_column_double(statement, column);
    case SQLITE_NULL: return nullptr;
    default: return reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
    }
}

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

History::History(Path file) : m_file(std::move(file)), m_database(nullptr, sqlite3_close) {
    makeFolder(m_file.parent_path());
    sqlite3* database = nullptr;
    sqlite3_open(m_file.c_str(), &database);
    m_database.reset(database);
    // The default journal, unlike the write-ahead log, also works in a home folder on NFS.
    sqlite3_busy_timeout(database, 30'000);
    const int version = query("PRAGMA user_version").at(0).front();
    if (version > schemaVersion)
        throw InputError("{} is from a newer meshplan (schema {}); upgrade meshplan", m_file.string(), version);
    if (version == 0)
        for (const std::string& sql : {std::string("BEGIN IMMEDIATE"), std::string(schema),
                                       fmt::format("PRAGMA user_version = {}", schemaVersion), std::string("COMMIT")})
            query(sql);
}

std::vector<Json> History::query(const std::string& sql, const Json& parameters) const {
    sqlite3_stmt* statement = nullptr;
    int result = sqlite3_prepare_v2(m_database.get(), sql.c_str(), -1, &statement, nullptr);
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
    for (int index = 1; const Json& value : parameters) {
        if (value.is_string())
            sqlite3_bind_text(statement, index++, value.get_ref<const std::string&>().c_str(), -1, nullptr);
        else
            sqlite3_bind_double(statement, index++,
                                value.is_boolean() ? double(value.get<bool>()) : value.get<double>());
    }
    std::vector<Json> rows;
    while (statement != nullptr && (result = sqlite3_step(statement)) == SQLITE_ROW) {
        Json& row = rows.emplace_back();
        for (int column = 0; column < sqlite3_column_count(statement); ++column)
            row[sqlite3_column_name(statement, column)] = cellOf(statement, column);
    }
    if (result != SQLITE_DONE)
        throw InputError("the run history {}: {}", m_file.string(), sqlite3_errmsg(m_database.get()));
    return rows;
}

std::vector<Run> History::select(const std::string& condition, const Json& parameters) const {
    std::vector<Run> runs;
    std::ranges::transform(
        query(fmt::format("SELECT * FROM runs WHERE {} ORDER BY created DESC, rowid DESC", condition), parameters),
        std::back_inserter(runs), runOf);
    return runs;
}

void History::store(const char* verb, const Run& run) {
    Json jobs = Json::array();
    for (const JobStatus& job : run.jobs)
        jobs.push_back({{"step", job.step}, {"id", job.id}, {"state", job.state.word()}, {"reason", job.reason}});
    Strings names;
    Json values = Json::array();
    columns(run, [&](const char* name, const auto& member) {
        names.emplace_back(name);
        values.push_back(member);
    });
    names.insert(names.end(), {"state", "jobs"});
    values.insert(values.end(), {run.state.word(), toJsonText(jobs)});
    const std::string list = fmt::format("({})", fmt::join(names, ", "));
    const std::string marks = fmt::format("({})", fmt::join(Strings(names.size(), "?"), ", "));
    query(fmt::format(fmt::runtime(verb), list, marks), values);
}

void History::add(const Run& run) {
    store("INSERT INTO runs {} VALUES {}", run);
}

Run History::change(const std::string& id, const std::function<void(Run&)>& edit) {
    query("BEGIN IMMEDIATE");
    try {
        Run run = select("id = ?", Json::array({id})).at(0);
        edit(run);
        store("UPDATE runs SET {} = {} WHERE id = ?1", run);
        query("COMMIT");
        return run;
    } catch (...) {
        sqlite3_exec(m_database.get(), "ROLLBACK", nullptr, nullptr, nullptr);
        throw;
    }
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

std::map<std::string, double> History::timeFactors(const std::string& cluster) const {
    std::map<std::string, std::vector<double>> ratios;
    for (const Json& row : query(
             "SELECT gpu, measured_seconds / estimated_seconds AS ratio FROM runs WHERE cluster = ? AND calibrates AND "
             "can_calibrate AND estimated_seconds > 0 AND measured_seconds > 0 ORDER BY created DESC LIMIT 50",
             Json::array({cluster})))
        ratios[row.at("gpu")].push_back(row.at("ratio"));
    std::map<std::string, double> factors;
    for (auto& [gpu, values] : ratios)
        factors[gpu] = median(std::move(values));
    return factors;
}

Site calibratedSite(Profile profile) {
    Site site{std::move(profile)};
    std::error_code ignored;
    if (!site.profile.standIn && std::filesystem::exists(History::defaultPath(), ignored))
        site.timeFactors = History().timeFactors(site.profile.name);
    return site;
}

} // namespace meshplan
