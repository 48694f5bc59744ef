#pragma once

#include "model/plan/resolved.h"
#include "model/site/site.h"

namespace meshplan {

/// The batch script that runs STEP.py. "train" takes the whole allocation; a preparing step takes one task.
std::string sbatchScript(const Resolved& plan, const Site& site, const std::string& step);
/// What each task runs inside the container.
std::string taskScript(const Resolved& plan, const Profile& profile);
/// Keeps the checkpoint folder to one training and one live run. Only a plan that saves has one.
std::string checkpointScript(const Resolved& plan, const Profile& profile);
/// Queues the preparing steps and the training jobs, all or none.
std::string submitScript(const Resolved& plan, const Profile& profile, const Strings& preparing);

} // namespace meshplan
