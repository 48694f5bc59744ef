#pragma once

#include "model/base/json.h"
#include "model/base/text.h"

namespace meshplan {

/// Fills the resource NAME, a Mustache template. Values go in as they are, so the caller quotes them for the
/// language at hand. Null, false and empty text skip a section.
std::string fillTemplate(std::string_view name, const Json& values);

/// The words in lines of up to 110 columns, each after `indent`.
std::string wrapped(const Strings& items, std::string_view indent);

} // namespace meshplan
