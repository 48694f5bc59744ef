#pragma once

#include "model/base/text.h"

namespace meshplan {

using Rows = std::vector<Strings>;

/// Rows of trimmed cells, without the rows that are empty. Throws an InputError for broken quoting.
Rows parseCsv(std::string_view text, char delimiter = ',');

/// CSV in which no cell can be taken for a formula by a spreadsheet.
std::string toCsvText(const Rows& rows);

} // namespace meshplan
