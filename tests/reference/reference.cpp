#include "tests/reference/reference.h"

#include <fstream>

namespace meshplan {

Path sourcePath(const std::string& relative) {
    return Path(SOURCE_DIR) / relative;
}

std::vector<Json> referenceRows(const std::string& name) {
    std::ifstream file(sourcePath("tests/data/" + name + ".jsonl"));
    std::vector<Json> rows;
    for (std::string line; std::getline(file, line);)
        rows.push_back(fromJsonText(line));
    if (rows.empty())
        throw std::runtime_error("no reference rows in " + name);
    return rows;
}

Plan planOf(const Json& keys) {
    return parsePlan({keys});
}

Plan planFromYaml(const std::string& text) {
    return parsePlan(parseYaml(text));
}

} // namespace meshplan
