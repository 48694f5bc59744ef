#pragma once

#include "model/catalog/model.h"

namespace meshplan {

/// The first thing in the architecture that the target cannot build, named by its keys; empty if there is none.
std::string findBuildLimit(const Architecture& architecture, Target target);

/// Why the target's converter would fail on the weights at hf_id, or convert them wrongly; empty if it would not.
std::string findImportLimit(const Architecture& architecture, Target target);

} // namespace meshplan
