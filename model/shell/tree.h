#pragma once

#include "model/base/json.h"

namespace meshplan::shell {

inline constexpr size_t maxScriptBytes = 128UL * 1024;

/// A script's syntax tree, as shfmt gives it, but with each operator as text. Nothing of the script is run.
/// Throws an InputError for bad syntax, or a script past the limits.
Json parse(const std::string& script);

/// A node's member; null if it has none.
const Json& member(const Json& node, const char* name);
std::string typeOf(const Json& node);

} // namespace meshplan::shell
