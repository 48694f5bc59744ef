#pragma once

#include "model/base/files.h"
#include "model/base/json.h"

#include <functional>
#include <memory>

struct sqlite3;

namespace meshplan {

/// One connection to the SQLite file of the run history. Failures are StorageErrors that name the file.
class Database {
public:
    explicit Database(Path file);

    [[nodiscard]] const Path& file() const { return m_file; }

    /// Each row as a map from column to value.
    [[nodiscard]] std::vector<Json> query(const std::string& sql, const Json& parameters = Json::array()) const;
    void execute(const std::string& sql, const Json& parameters = Json::array()) const {
        std::ignore = query(sql, parameters);
    }
    /// Keeps other writers out while `work` runs, and undoes all of it if that throws.
    void transact(const std::function<void()>& work);

private:
    Path m_file;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> m_connection;
};

} // namespace meshplan
