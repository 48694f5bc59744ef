#pragma once

#include "model/plan/resolved.h"

namespace meshplan {

struct Pass {
    bool forward = true;
    int microbatch = 0;
    int chunk = 0;
};

/// The order of one pipeline rank's passes: 1F1B, or interleaved for vp > 1. Mirrors Megatron's schedules.py.
class Schedule {
public:
    Schedule(int pp, int vp, int microbatches, int rank, bool overlapsDispatch = false)
        : m_pp(pp), m_vp(vp), m_microbatches(microbatches) {
        const long long lead = vp == 1 ? pp - rank - 1 : 2 * (pp - rank - 1) + (vp - 1) * pp;
        m_warmup = int(std::min(lead + (overlapsDispatch ? 1 : 0), forwards()));
    }
    /// A rank of the plan, in a step of this many microbatches. Megatron overlaps the dispatch with one more forward
    /// pass in the warm-up of an interleaved pipeline.
    Schedule(const Resolved& plan, int rank, int microbatches)
        : Schedule(plan.pp, plan.vp, microbatches, rank, plan.overlap.dispatch && plan.vp > 1) {}

    [[nodiscard]] long long forwards() const { return 1LL * m_microbatches * m_vp; }
    /// The forward passes that run before forward and backward passes start to alternate.
    [[nodiscard]] int warmup() const { return m_warmup; }
    [[nodiscard]] int peakInFlight() const { return int(std::min<long long>(m_warmup + 1, forwards())); }

    /// One of the 2 x forwards() passes.
    [[nodiscard]] Pass pass(long long index) const;

    /// The most that is alive at once, if a forward pass through chunk c adds `sizes[c]` until its backward pass.
    [[nodiscard]] double peak(std::span<const double> sizes) const;

private:
    [[nodiscard]] Pass nth(long long count, bool forward) const;

    int m_pp;
    int m_vp;
    int m_microbatches;
    int m_warmup;
};

/// The time that equal stages idle in a step, as a share of the time that they work.
inline double bubbleOverWork(const Plan& plan) {
    return (plan.pp - 1.0) / plan.vp / plan.microbatches();
}

} // namespace meshplan
