#pragma once

#include "model/base/json.h"

#include <optional>

namespace meshplan::megatron {

/// A flag of Megatron-LM's parser, as resources/flags/megatron.json lists them.
struct KnownFlag {
    std::string name;
    std::string nameInLog;
    Json usual;
    std::optional<bool> sets; ///< if it is a switch
};

const std::vector<KnownFlag>& knownFlags();
/// Null if Megatron-LM has no such flag.
const KnownFlag* findFlag(std::string_view name);
bool isKnownFlag(std::string_view name);

/// Whether the flag leaves what is learned as it is, up to rounding.
bool isHarmless(std::string_view name);
/// Whether the flag changes what is learned but not the estimate, so that a plan's overrides can carry it.
bool isCarried(std::string_view name);

} // namespace meshplan::megatron
