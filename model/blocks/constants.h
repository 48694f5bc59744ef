#pragma once

#include <map>
#include <string>

namespace meshplan {

/// The values of resources/catalog/constants.json, which says what each one means.
using Constants = std::map<std::string, double, std::less<>>;

const Constants& builtInConstants();

} // namespace meshplan
