#include "model/job/logline.h"

#include "model/base/text.h"

#include <cmath>

namespace meshplan {

std::optional<double> numberAfter(std::string_view line, std::string_view key) {
    const size_t at = line.find(key);
    const std::string_view rest = at == std::string_view::npos ? "" : trimmed(line.substr(at + key.size()));
    double number = 0;
    const bool read = std::from_chars(rest.data(), rest.data() + rest.size(), number).ec == std::errc();
    return read && std::isfinite(number) && std::abs(number) < 1e15 ? std::optional(number) : std::nullopt;
}

std::optional<double> iterationIn(std::string_view line) {
    const size_t start = line.find("iteration ");
    if (start == std::string_view::npos)
        return std::nullopt;
    line.remove_prefix(start);
    const bool hasTotal = numberAfter(line.substr(0, line.find('|')), "/").has_value();
    return hasTotal ? numberAfter(line, "iteration ") : std::nullopt;
}

} // namespace meshplan
