#include "model/runs/progress.h"

#include "model/base/numbers.h"
#include "model/base/text.h"

#include <cmath>

namespace meshplan {
namespace {

constexpr size_t longestLine = 16384;
constexpr size_t mostSteps = 200'000;

/// The number that follows `key` in `line`.
std::optional<double> numberAfter(std::string_view line, std::string_view key) {
    const size_t at = line.find(key);
    const std::string_view rest = at == std::string_view::npos ? "" : trimmed(line.substr(at + key.size()));
    double number = 0;
    const bool read = std::from_chars(rest.data(), rest.data() + rest.size(), number).ec == std::errc();
    return read && std::isfinite(number) && std::abs(number) < 1e15 ? std::optional(number) : std::nullopt;
}

} // namespace

void Progress::read(std::string_view piece) {
    for (size_t end = 0; (end = piece.find_first_of("\r\n")) != std::string_view::npos; piece.remove_prefix(end + 1)) {
        readLine(m_unfinished.append(piece.substr(0, std::min(end, longestLine))));
        m_unfinished.clear();
    }
    if (m_unfinished.size() < longestLine)
        m_unfinished += piece.substr(0, longestLine);
}

void Progress::readLine(std::string_view line) {
    m_standIn = m_standIn || contains(line, "stand-in trainer");
    if (const auto gigabytes = numberAfter(line, "mem-max-reserved-gigabytes:"))
        m_peakBytes = std::max(m_peakBytes, *gigabytes * 1e9);
    const size_t at = line.find("iteration ");
    if (at == std::string_view::npos)
        return;
    line.remove_prefix(at);
    const auto number = numberAfter(line, "iteration ");
    const auto total = numberAfter(line.substr(0, line.find('|')), "/");
    const auto milliseconds = numberAfter(line, "elapsed time per iteration (ms):");
    const auto seconds =
        milliseconds ? std::optional(*milliseconds / 1000) : numberAfter(line, "train_step_timing in s:");
    if (!number || !total || !seconds)
        return;
    for (const std::string_view key : {"max_memory_reserved:", "peak_memory_usage:"})
        m_peakBytes = std::max(m_peakBytes, numberAfter(line, key).value_or(0));
    // NeMo counts from 0, and its iteration starts again with each epoch.
    const double step = milliseconds ? *number : numberAfter(line, "global_step:").value_or(*number) + 1;

    if (m_steps.size() == mostSteps)
        m_steps.erase(m_steps.begin(), m_steps.begin() + mostSteps / 2);
    m_steps.push_back({std::llround(step), *seconds,
                       numberAfter(line, milliseconds ? "lm loss:" : "reduced_train_loss:").value_or(NAN),
                       m_peakBytes});
}

double Progress::stepSeconds() const {
    std::vector<double> times;
    for (size_t i = std::max<size_t>(2, std::min<size_t>(10, m_steps.size() / 3)); i < m_steps.size(); ++i)
        times.push_back(m_steps[i].seconds);
    return times.size() < 3 ? 0 : median(std::move(times));
}

} // namespace meshplan
