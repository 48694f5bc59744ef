#include "model/layout/schedule.h"

namespace meshplan {

Pass Schedule::nth(long long count, bool forward) const {
    // Microbatches go through a chunk in groups of pp; the last group may be short.
    const int start = int(count / (1LL * m_pp * m_vp)) * m_pp;
    const int width = std::min(m_pp, m_microbatches - start);
    const int offset = int(count - 1LL * start * m_vp);
    return {forward, start + offset % width, forward ? offset / width : m_vp - 1 - offset / width};
}

Pass Schedule::pass(long long index) const {
    if (index < m_warmup)
        return nth(index, true);
    const long long steady = index - m_warmup;
    const long long pairs = forwards() - m_warmup;
    if (steady >= 2 * pairs)
        return nth(steady - pairs, false);
    return steady % 2 == 0 ? nth(m_warmup + steady / 2, true) : nth(steady / 2, false);
}

double Schedule::peak(std::span<const double> sizes) const {
    const int width = std::min(m_pp, m_microbatches);
    double alive = 0;
    int forwardChunk = 0;
    int forwardsLeft = peakInFlight(); // in the current group
    for (; forwardsLeft >= width; forwardsLeft -= width) {
        alive += width * sizes[forwardChunk];
        forwardChunk = forwardChunk + 1 == m_vp ? 0 : forwardChunk + 1;
    }
    const int into = forwardsLeft;
    alive += into * sizes[forwardChunk];

    // From here on each backward pass is followed by a forward pass, and the pattern repeats after vp groups. The total
    // changes linearly until either side moves to its next chunk, so only those moments can be peaks.
    double most = alive;
    long long pairs = forwards() - peakInFlight();
    for (int backwardChunk = m_vp - 1; backwardChunk >= 0 && pairs > 0; --backwardChunk) {
        const int nextChunk = forwardChunk + 1 == m_vp ? 0 : forwardChunk + 1;
        for (const auto& [chunk, length] : {std::pair{forwardChunk, width - into}, {nextChunk, into}}) {
            const long long count = std::min<long long>(length, pairs);
            alive += double(count) * (sizes[chunk] - sizes[backwardChunk]);
            most = std::max(most, alive);
            pairs -= count;
        }
        forwardChunk = nextChunk;
    }
    return most;
}

} // namespace meshplan
