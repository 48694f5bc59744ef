#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// The keys that decide what is learned, read or saved and whose value in force differs, with those values in `after`.
/// That includes a key that is absent from both plans and follows another, as the global batch follows dp.
Json trainingChanges(const Plan& before, const Plan& after);

/// "This changes gpus from 8 to 16, seq_len from 4096 to 8192." for all that differs but the layout; empty if nothing
/// does.
std::string describeChangesBeyondLayout(const Plan& before, const Plan& after);

/// "tp 4, pp 8" for a map of changes.
std::string describeChanges(const Json& changes);

} // namespace meshplan
