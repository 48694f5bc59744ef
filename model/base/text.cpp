#include "model/base/text.h"

#include <QLocale>
#include <QRegularExpression>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace meshplan {
namespace {

size_t editDistance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::ranges::iota(row, 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.size(); ++j) {
            const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
            diagonal = std::exchange(row[j], best);
        }
    }
    return row.back();
}

} // namespace

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    const size_t first = text.find_first_not_of(blanks);
    return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string lowered(std::string_view text) {
    return QByteArray(text.data(), std::ssize(text)).toLower().toStdString();
}

std::string replaced(const std::string& text, std::string_view from, std::string_view to) {
    return QByteArray::fromStdString(text).replace(QByteArrayView(from), QByteArrayView(to)).toStdString();
}

Strings words(std::string_view text, std::string_view separators) {
    Strings pieces;
    for (size_t start = 0; start < text.size();) {
        const size_t end = std::min(text.find_first_of(separators, start), text.size());
        if (const auto piece = trimmed(text.substr(start, end - start)); !piece.empty())
            pieces.emplace_back(piece);
        start = end + 1;
    }
    return pieces;
}

Strings split(std::string_view text, char separator) {
    Strings pieces;
    for (const QByteArray& piece : QByteArray(text.data(), std::ssize(text)).split(separator))
        pieces.push_back(piece.toStdString());
    return pieces;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> candidates) {
    const std::string typed = lowered(word.substr(0, 100));
    size_t limit = std::max<size_t>(2, typed.size() / 3) + 1;
    std::string_view best;
    for (const std::string_view candidate : candidates) {
        const bool extended = candidate.size() > 1 && typed.starts_with(std::string(candidate) + "_");
        const size_t distance = std::min(editDistance(typed, lowered(candidate)), extended ? 2 : limit);
        if (distance < limit) {
            limit = distance;
            best = candidate;
        }
    }
    return best.empty() ? "" : fmt::format(" Did you mean '{}'?", best);
}

std::string grouped(double number) {
    return QLocale(QLocale::English).toString(number, 'f', 0).toStdString();
}

std::string counted(long long count, std::string_view noun, std::string_view ending) {
    return fmt::format("{} {}{}", grouped(double(count)), noun, count == 1 ? "" : ending);
}

std::string abbreviated(double number) {
    for (const auto& [size, unit] : {std::pair{1e12, "T"}, {1e9, "B"}, {1e6, "M"}})
        if (number >= size * 0.9995)
            return fmt::format("{:.3g} {}", number / size, unit);
    return grouped(number);
}

std::string describeDuration(double seconds) {
    constexpr double day = 86400;
    if (seconds >= 100 * day)
        return grouped(seconds / day) + " days";
    for (const auto& [from, unit, name] :
         {std::tuple{2 * day, day, "days"}, {7200.0, 3600.0, "h"}, {180.0, 60.0, "min"}, {0.9995, 1.0, "s"}})
        if (seconds >= from)
            return fmt::format("{:.3g} {}", seconds / unit, name);
    return fmt::format("{:.3g} ms", 1000 * seconds);
}

std::string shellQuoted(std::string_view text) {
    if (matches(text, R"(\A[A-Za-z0-9_@%+=:,./-]+\z)"))
        return std::string(text);
    return "'" + replaced(std::string(text), "'", R"('\'')") + "'";
}

bool matches(std::string_view text, std::string_view pattern) {
    thread_local std::map<std::string, QRegularExpression, std::less<>> compiled;
    auto found = compiled.find(pattern);
    if (found == compiled.end())
        found = compiled.emplace(pattern, QRegularExpression(QString::fromUtf8(pattern))).first;
    return found->second.match(QString::fromUtf8(text)).hasMatch();
}

} // namespace meshplan
