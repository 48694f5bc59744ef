#include "model/runs/database.h"

#include "model/base/errors.h"

#include <sqlite3.h>

namespace meshplan {
namespace {

Json cellOf(sqlite3_stmt* statement, int column) {
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER: return sqlite3_column_int64(statement, column);
    case SQLITE_FLOAT: return sqlite3_column_double(statement, column);
    case SQLITE_NULL: return nullptr;
    default: return reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
    }
}

void bindValue(sqlite3_stmt* statement, int position, const Json& value) {
    if (value.is_string())
        sqlite3_bind_text(statement, position, value.get_ref<const std::string&>().c_str(), -1, nullptr);
    else if (value.is_boolean())
        sqlite3_bind_int(statement, position, int(value.get<bool>()));
    else
        sqlite3_bind_double(statement, position, value.get<double>());
}

Json rowOf(sqlite3_stmt* statement) {
    Json row;
    for (int column = 0; column < sqlite3_column_count(statement); ++column)
        row[sqlite3_column_name(statement, column)] = cellOf(statement, column);
    return row;
}

} // namespace

Database::Database(Path file) : m_file(std::move(file)), m_connection(nullptr, sqlite3_close) {
    makeFolder(m_file.parent_path());
    sqlite3* connection = nullptr;
    sqlite3_open(m_file.c_str(), &connection);
    m_connection.reset(connection);
    // The default journal, unlike the write-ahead log, also works in a home folder on NFS.
    sqlite3_busy_timeout(connection, 30'000);
}

std::vector<Json> Database::query(const std::string& sql, const Json& parameters) const {
    sqlite3_stmt* statement = nullptr;
    sqlite3_prepare_v2(m_connection.get(), sql.c_str(), -1, &statement, nullptr);
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
    const auto failure = [&] {
        return StorageError("the run history {}: {}", m_file.string(), sqlite3_errmsg(m_connection.get()));
    };
    if (statement == nullptr)
        throw failure();
    for (size_t index = 0; index < parameters.size(); ++index)
        bindValue(statement, int(index + 1), parameters[index]);
    std::vector<Json> rows;
    for (int result = sqlite3_step(statement); result != SQLITE_DONE; result = sqlite3_step(statement)) {
        if (result != SQLITE_ROW)
            throw failure();
        rows.push_back(rowOf(statement));
    }
    return rows;
}

void Database::transact(const std::function<void()>& work) {
    execute("BEGIN IMMEDIATE");
    try {
        work();
        execute("COMMIT");
    } catch (...) {
        sqlite3_exec(m_connection.get(), "ROLLBACK", nullptr, nullptr, nullptr);
        throw;
    }
}

} // namespace meshplan
