#include "model/shell/unknown.h"

#include <fmt/format.h>

namespace meshplan::shell {
namespace {

// These are private-use characters, which a shell takes as letters. So the dollar and brackets have stand-ins too.
constexpr std::string_view mark = "\uE000";
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> standIns{
    {{"$", "\uE001"}, {"(", "\uE002"}, {")", "\uE003"}}};

} // namespace

std::string unknown(std::string_view source) {
    std::string name(source);
    std::erase_if(name, [](char letter) { return std::string_view(" \t\n\"'`\\;&|<>#").contains(letter); });
    name = replaced(name, mark, "");
    for (const auto& [special, standIn] : standIns)
        name = replaced(name, special, standIn);
    return fmt::format("{0}{1}{0}", mark, name);
}

bool isUnknown(std::string_view text) {
    return text.contains(mark);
}

std::string firstUnknown(std::string_view text) {
    const size_t first = text.find(mark);
    const size_t second = first == std::string::npos ? first : text.find(mark, first + 1);
    if (second == std::string::npos)
        return unknown("$(...)");
    return std::string(text.substr(first, second + mark.size() - first));
}

std::string shown(const std::string& text) {
    std::string plain = replaced(text, mark, "");
    for (const auto& [special, standIn] : standIns)
        plain = replaced(plain, standIn, special);
    return plain;
}

} // namespace meshplan::shell
