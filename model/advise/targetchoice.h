#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// `plan` on the target and release that suit it best, unless `values`, from which it was made, name them.
Plan onBestRelease(Plan plan, const Json& values);

} // namespace meshplan
