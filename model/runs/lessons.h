#pragma once

// What the history teaches about a cluster. It is worked out anew from the stored plans and times, so it suits
// whichever constants this release has.

#include "model/runs/history.h"
#include "model/site/site.h"

namespace meshplan {

/// By GPU id: from the newest job of `measure`, and the latest runs that calibrate.
std::map<std::string, Calibration> calibrationsOf(const History& history, const Profile& profile);

/// The profile with what the user's history has taught.
Site calibratedSite(Profile profile);

} // namespace meshplan
