#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// The changes that give a plan the same effect as an attribute's value; nothing if its keys cannot say that.
using Translation = std::optional<Json> (*)(const Json& value, const Plan& plan);

/// An attribute of Megatron-Core's configurations that a plan key governs.
struct CoreAttribute {
    std::string_view name;
    const char* key;
    Translation translate = nullptr; ///< null if the key takes the same value
};

/// Those that need a translation come last, since they complete the others: recompute_method needs its layers.
std::span<const CoreAttribute> coreAttributes();

} // namespace meshplan
