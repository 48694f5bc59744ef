#include "model/site/timelimit.h"

#include "model/base/text.h"

#include <fmt/format.h>

namespace meshplan {

std::optional<long long> parseTimeLimit(std::string_view text) {
    const std::string time = lowered(trimmed(text));
    if (time == "infinite" || time == "unlimited")
        return 0;
    if (!matches(time, R"(\A([0-9]{1,6} ?[mhd]|([0-9]{1,4}-)?[0-9]{1,6}(:[0-9]{1,6}){0,2})\z)"))
        return std::nullopt;
    const Strings parts = words(time, "-: mhd");
    std::vector<long long> units{86400, 3600, 60, 1};
    if (!contains(time, "-") && !time.ends_with('d'))
        units.erase(units.begin(), units.begin() + (parts.size() == 3 || time.ends_with('h') ? 1 : 2));
    long long seconds = 0;
    for (size_t i = 0; i < parts.size(); ++i)
        seconds += units[i] * toNumber<long long>(parts[i]).value_or(0);
    return seconds < 9999LL * 86400 ? std::optional(seconds) : std::nullopt;
}

std::string formatTimeLimit(long long seconds) {
    const std::string clock = fmt::format("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    return seconds < 86400 ? clock : fmt::format("{}-{}", seconds / 86400, clock);
}

} // namespace meshplan
