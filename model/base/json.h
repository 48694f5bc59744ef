#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace meshplan {

/// The loosely typed value of files, flags, form fields and fixes.
using Json = nlohmann::ordered_json;

/// JSON text. Bytes that are not UTF-8, as a log may hold, become replacement characters.
std::string toJsonText(const Json& value, int indent = -1);
Json fromJsonText(std::string_view text);

/// A value as people write it: text without quotes, a list with commas, null as nothing.
std::string plainText(const Json& value);

} // namespace meshplan
