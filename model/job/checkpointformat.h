#pragma once

#include "model/plan/resolved.h"

namespace meshplan {

/// Whether the optimizer's state, as this plan's job saves it, loads under other tensor, pipeline and expert sizes.
bool savesForAnyLayout(const Resolved& plan);

/// How the optimizer's state is saved, in words. A job loads only what was saved in its own way.
std::string describeOptimizerState(const Resolved& plan);
/// The parallel sizes that decide how a checkpoint is cut up, in words.
std::string describeSavedSizes(const Resolved& plan);

/// Whether a job of `next` can continue from the checkpoints that a job of `earlier` has saved.
bool canLoadCheckpoints(const Resolved& earlier, const Resolved& next);

} // namespace meshplan
