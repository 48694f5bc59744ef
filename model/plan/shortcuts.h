#pragma once

#include "model/plan/resolved.h"

namespace meshplan {

/// A setting that makes a benchmark faster, at a price that real training should not pay.
struct Shortcut {
    const char* key;
    Json undo;             ///< the changes that take it out
    std::string_view harm; ///< a sentence; empty if it does none by itself, or is refused outright
};

std::vector<Shortcut> shortcutsOf(const Resolved& plan);

/// The changes that take a benchmark's shortcuts out of a plan.
Json withoutShortcuts(const Plan& plan);

} // namespace meshplan
