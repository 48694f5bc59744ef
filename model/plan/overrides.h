#pragma once

// The plan's `overrides`, and where they meet its keys.

#include "model/plan/plan.h"

namespace meshplan {

inline constexpr const char* overrideRule = "override-of-a-key";

/// Throws an InputError for an override that is no attribute path, could run code or holds a secret.
void requireHarmlessOverrides(const Plan& plan);

/// The plan key that governs this attribute of the plan's target; null if none does.
const char* keyGoverning(const Plan& plan, const std::string& attribute);

/// The plan with each override that a key governs moved into that key. Those whose value no key can say stay.
Plan withOverridesAsKeys(Plan plan);

/// Changes whenever a key comes to govern a further attribute.
std::string governedAttributesDigest(const Plan& plan);

} // namespace meshplan
