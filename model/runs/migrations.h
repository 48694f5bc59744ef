#pragma once

#include "model/runs/database.h"

namespace meshplan {

/// Takes a history from one version of its schema to the next. One that has been released never changes.
using Migration = void (*)(const Database&);

/// In order, from an empty file on. The schema's version is the number of those that have run.
std::span<const Migration> historyMigrations();

/// Runs those that the file has not had, all or none. Throws a StorageError for a file of a later meshplan.
void migrate(Database& database, std::span<const Migration> migrations);

} // namespace meshplan
