#include "model/base/csv.h"

#include "model/base/errors.h"

#include <csv.h>

#include <algorithm>

namespace meshplan {

Rows parseCsv(std::string_view text, char delimiter) {
    Rows rows(1);
    const auto endCell = [](void* cell, size_t size, void* target) {
        static_cast<Rows*>(target)->back().emplace_back(trimmed({static_cast<const char*>(cell), size}));
    };
    const auto endRow = [](int, void* target) { static_cast<Rows*>(target)->emplace_back(); };
    csv_parser parser{};
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
    const bool whole = csv_parse(&parser, text.data(), text.size(), endCell, endRow, &rows) == text.size() &&
                       csv_fini(&parser, endCell, endRow, &rows) == 0;
    csv_free(&parser);
    if (!whole)
        throw InputError("row {}: a quotation mark is out of place", rows.size());
    std::erase_if(rows, [](const Strings& row) { return std::ranges::all_of(row, &std::string::empty); });
    return rows;
}

std::string toCsvText(const Rows& rows) {
    std::string text;
    for (const Strings& row : rows) {
        for (const std::string& cell : row) {
            const bool formula = matches(cell, R"(\A\s*[-=+@])") && !toNumber<double>(cell);
            text += fmt::format(R"("{}{}"{})", formula ? "'" : "", replaced(cell, "\"", "\"\""),
                                &cell == &row.back() ? "\r\n" : ",");
        }
    }
    return text;
}

} // namespace meshplan
