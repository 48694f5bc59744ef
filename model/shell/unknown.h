#pragma once

// What a script does not fix stays in its words as a marked name, so that it follows every copy and concatenation.

#include "model/base/text.h"

namespace meshplan::shell {

/// Text that stands for the value of `source`, such as "$DATA" or "$(hostname)".
std::string unknown(std::string_view source);
bool isUnknown(std::string_view text);
/// The first unknown part of `text`, for a value that is computed from it.
std::string firstUnknown(std::string_view text);
/// With the marks left out.
std::string shown(const std::string& text);

} // namespace meshplan::shell
