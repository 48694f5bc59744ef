#pragma once

// The flags of Megatron-LM that say just what one key says. Jobs are written and scripts are read from these tables.

#include "model/base/json.h"

#include <span>

namespace meshplan::megatron {

struct FlagLink {
    std::string_view flag; ///< without its dashes
    std::string_view key;
    /// What the key is without the flag; null leaves it absent. If this is true or false, the flag is a switch that
    /// gives the opposite.
    Json unstated;

    [[nodiscard]] bool isSwitch() const { return unstated.is_boolean(); }
};

/// With the keys of a model's map.
std::span<const FlagLink> modelLinks();
std::span<const FlagLink> planLinks();

} // namespace meshplan::megatron
