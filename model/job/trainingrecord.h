#pragma once

#include "model/plan/resolved.h"

namespace meshplan {

/// What a plan trains, whatever its layout, length and seeds, as keys with one line of text each. Two plans may share
/// a checkpoint folder only if these agree.
std::vector<std::pair<std::string, std::string>> trainingRecord(const Resolved& plan);

/// The keys in which `next` is another training than `earlier`, with `seeds` among them.
Strings trainingDifferences(const Plan& earlier, const Plan& next);

} // namespace meshplan
