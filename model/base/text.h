#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace meshplan {

using Strings = std::vector<std::string>;

std::string_view trimmed(std::string_view text);
std::string lowered(std::string_view text);
std::string replaced(const std::string& text, std::string_view from, std::string_view to);

/// The pieces between any of `separators`, trimmed, without the empty ones.
Strings words(std::string_view text, std::string_view separators);
/// The pieces between `separator`s, exactly as they stand.
Strings split(std::string_view text, char separator);

/// The whole of `text` as a number, in any locale.
template <typename Number>
std::optional<Number> toNumber(std::string_view text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size())
        return std::nullopt;
    return number;
}

/// " Did you mean 'x'?" for the candidate that `word` is a likely typo of, or nothing.
std::string suggestion(std::string_view word, std::span<const std::string_view> candidates);

/// 1234567.8 as "1,234,568".
std::string grouped(double number);
/// "1 node", "2 nodes".
std::string counted(long long count, std::string_view noun, std::string_view ending = "s");
/// 8.03e9 as "8.03 B".
std::string abbreviated(double number);

/// "12 ms", "10.2 s", "3.5 h", "9.8 days".
std::string describeDuration(double seconds);

/// One word for a POSIX shell, whatever `text` holds.
std::string shellQuoted(std::string_view text);

/// Whether `pattern` (PCRE) matches somewhere in `text`.
bool matches(std::string_view text, std::string_view pattern);

inline constexpr double gib = 1024.0 * 1024.0 * 1024.0;

} // namespace meshplan
