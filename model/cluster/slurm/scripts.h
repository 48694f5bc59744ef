#pragma once

#include "model/job/job.h"
#include "model/plan/resolved.h"

namespace meshplan {

/// The batch script that runs STEP.py.
std::string sbatchScript(const Resolved& plan, const Site& site, const Step& step);
/// What each task runs inside the container.
std::string taskScript(const Resolved& plan, const Profile& profile);
/// The watchdog and the restarts of a training that saves.
std::string attemptsScript(const Resolved& plan, const Profile& profile);
/// Keeps the checkpoint folder to one training and one live run. Only a plan that saves has one.
std::string checkpointScript(const Resolved& plan, const Profile& profile);
/// Queues the jobs of all steps, all or none.
std::string submitScript(const Resolved& plan, const Profile& profile, const std::vector<Step>& steps);

} // namespace meshplan
