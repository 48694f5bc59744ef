#include "model/site/timelimit.h"

#include "model/base/text.h"

#include <fmt/format.h>

#include <map>

namespace meshplan {

namespace {

constexpr long long secondsPerDay = 86400;

/// 4h30m and the like.
long long secondsOfUnits(const std::string& time) {
    static const std::map<char, long long> unitSeconds{{'d', secondsPerDay}, {'h', 3600}, {'m', 60}, {'s', 1}};
    const Strings counts = words(time, "dhms ");
    const Strings units = words(time, "0123456789 ");
    long long seconds = 0;
    for (size_t i = 0; i < counts.size(); ++i)
        seconds += unitSeconds.at(units[i].front()) * toNumber<long long>(counts[i]).value_or(0);
    return seconds;
}

/// M, M:S, H:M:S, D-H, D-H:M or D-H:M:S.
long long secondsOfSlurmTime(const std::string& time) {
    const Strings parts = words(time, "-:");
    std::vector<long long> units{secondsPerDay, 3600, 60, 1};
    if (!time.contains('-'))
        units.erase(units.begin(), units.begin() + (parts.size() == 3 ? 1 : 2));
    long long seconds = 0;
    for (size_t i = 0; i < parts.size(); ++i)
        seconds += units[i] * toNumber<long long>(parts[i]).value_or(0);
    return seconds;
}

} // namespace

std::optional<long long> parseTimeLimit(std::string_view text) {
    const std::string time = lowered(trimmed(text));
    if (time == "infinite" || time == "unlimited")
        return 0;
    long long seconds = 0;
    if (matches(time, R"(\A([0-9]{1,4}-)?[0-9]{1,6}(:[0-9]{1,6}){0,2}\z)"))
        seconds = secondsOfSlurmTime(time);
    else if (matches(time, R"(\A(?=.)([0-9]{1,6} ?d ?)?([0-9]{1,6} ?h ?)?([0-9]{1,6} ?m ?)?([0-9]{1,6} ?s)?\z)"))
        seconds = secondsOfUnits(time);
    else
        return std::nullopt;
    return seconds < 9999 * secondsPerDay ? std::optional(seconds) : std::nullopt;
}

std::string formatTimeLimit(long long seconds) {
    const std::string clock = fmt::format("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    return seconds < 86400 ? clock : fmt::format("{}-{}", seconds / 86400, clock);
}

} // namespace meshplan
