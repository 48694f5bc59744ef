#include "model/runs/migrations.h"

#include "model/base/errors.h"
#include "model/catalog/catalog.h"

namespace meshplan {
namespace {

void createRuns(const Database& database) {
    database.execute(R"(CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY, created INTEGER, name TEXT, cluster TEXT, profile TEXT, plan TEXT, folder TEXT, trial TEXT,
    state TEXT, reason TEXT, jobs TEXT, finished INTEGER, watched INTEGER, gpu TEXT, estimated_seconds REAL,
    estimated_bytes REAL, measured_seconds REAL, measured_bytes REAL, diagnosis TEXT, can_calibrate INTEGER,
    calibrates INTEGER))");
}

/// Version 1 named a user's GPU, so its runs could not be read once the GPU's file was gone.
void putGpusIntoPlans(const Database& database) {
    for (const GpuPtr& gpu : catalog().gpus()) {
        if (gpu->isBuiltIn)
            continue;
        for (const Json& row : database.query("SELECT id, plan FROM runs WHERE gpu = ?", Json::array({gpu->id}))) {
            Json plan = parseYaml(row.at("plan")).value;
            plan["gpu"] = catalog().writeGpu(*gpu);
            database.execute("UPDATE runs SET plan = ? WHERE id = ?", Json::array({toYamlText(plan), row.at("id")}));
        }
    }
}

void addFailureDetails(const Database& database) {
    database.execute("ALTER TABLE runs ADD COLUMN failure_line TEXT DEFAULT ''");
    database.execute("ALTER TABLE runs ADD COLUMN failed_node TEXT DEFAULT ''");
}

void addMeasuredRates(const Database& database) {
    database.execute("ALTER TABLE runs ADD COLUMN measured_rates TEXT DEFAULT ''");
}

size_t versionOf(const Database& database) {
    return database.query("PRAGMA user_version").at(0).front();
}

} // namespace

std::span<const Migration> historyMigrations() {
    static constexpr std::array<Migration, 4> migrations{createRuns, putGpusIntoPlans, addFailureDetails,
                                                         addMeasuredRates};
    return migrations;
}

void migrate(Database& database, std::span<const Migration> migrations) {
    if (versionOf(database) == migrations.size())
        return;
    database.transact([&] {
        const size_t version = versionOf(database); // another process may have been quicker
        if (version > migrations.size())
            throw StorageError("{} is from a newer meshplan (schema {}); upgrade meshplan", database.file().string(),
                               version);
        for (const Migration migration : migrations.subspan(version))
            migration(database);
        database.execute(fmt::format("PRAGMA user_version = {}", migrations.size()));
    });
}

} // namespace meshplan
