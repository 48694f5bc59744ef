#pragma once

#include "model/runs/database.h"
#include "model/runs/run.h"

namespace meshplan {

/// The runs of this user, in SQLite. Any number of threads and processes may each have a History on the same file.
/// Opening it migrates an earlier schema.
class History {
public:
    static Path defaultPath();
    explicit History(Path file = defaultPath());

    [[nodiscard]] const Path& file() const { return m_database.file(); }

    void add(const Run& run);
    /// Changes a run as one transaction, so that no other process's change is lost. Returns the result.
    Run change(const std::string& id, const std::function<void(Run&)>& edit);

    /// Newest first.
    [[nodiscard]] std::vector<Run> all() const;
    /// Those worth a poll, with the recent ones whose state is unknown.
    [[nodiscard]] std::vector<Run> watched() const;
    /// By its id, a unique part of it, or one of its Slurm job ids; among the runs of `cluster`, if that is given.
    [[nodiscard]] Run find(const std::string& name, const std::string& cluster = "") const;

    /// Those that calibrate this cluster, newest first.
    [[nodiscard]] std::vector<Run> calibrating(const std::string& cluster) const;

private:
    [[nodiscard]] std::vector<Run> select(const std::string& condition, const Json& parameters = Json::array()) const;

    Database m_database;
};

} // namespace meshplan
