#pragma once

#include "model/plan/planfile.h"

namespace meshplan {

Path sourcePath(const std::string& relative);

/// The rows of a .jsonl file in tests/data.
std::vector<Json> referenceRows(const std::string& name);

Plan planOf(const Json& keys);
Plan planFromYaml(const std::string& text);

} // namespace meshplan
