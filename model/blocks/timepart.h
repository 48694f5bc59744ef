#pragma once

#include <cstddef>
#include <cstdint>

namespace meshplan {

/// Where the time of a step goes.
enum class TimePart : std::uint8_t {
    Matrices,
    AttentionCore,
    Elementwise,
    Launch,
    Recompute,
    Tp,
    Cp,
    Ep,
    Pp,
    Bubble,
    Dp,
    Optimizer,
    Other
};
inline constexpr size_t blockTimeParts = size_t(TimePart::Ep) + 1; ///< the parts that arise within a block

} // namespace meshplan
