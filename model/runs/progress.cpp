#include "model/runs/progress.h"

#include "model/base/numbers.h"
#include "model/base/text.h"
#include "model/targets/target.h"

namespace meshplan {
namespace {

constexpr size_t longestLine = 16384;
constexpr size_t mostSteps = 200'000;

} // namespace

void Progress::read(std::string_view piece) {
    for (size_t end = piece.find_first_of("\r\n"); end != std::string_view::npos; end = piece.find_first_of("\r\n")) {
        readLine(m_unfinished.append(piece.substr(0, std::min(end, longestLine))));
        m_unfinished.clear();
        piece.remove_prefix(end + 1);
    }
    if (m_unfinished.size() < longestLine)
        m_unfinished += piece.substr(0, longestLine);
}

void Progress::readLine(std::string_view line) {
    m_standIn = m_standIn || line.contains("stand-in trainer");
    const LogLine said = readLogLine(line);
    m_peakBytes = std::max(m_peakBytes, said.reservedBytes);
    if (!said.step)
        return;
    if (m_steps.size() == mostSteps)
        m_steps.erase(m_steps.begin(), m_steps.begin() + mostSteps / 2);
    m_steps.push_back(*said.step);
    m_steps.back().reservedBytes = m_peakBytes;
}

double Progress::stepSeconds() const {
    std::vector<double> times;
    for (size_t i = std::max<size_t>(2, std::min<size_t>(10, m_steps.size() / 3)); i < m_steps.size(); ++i)
        times.push_back(m_steps[i].seconds);
    return times.size() < 3 ? 0 : median(std::move(times));
}

} // namespace meshplan
