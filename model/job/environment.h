#pragma once

#include "model/plan/resolved.h"
#include "model/site/site.h"

namespace meshplan {

struct Variable {
    std::string name;
    std::string value;
};

/// What the job exports: the performance settings of NVIDIA's launchers, then the profile's own, which win.
std::vector<Variable> jobEnvironment(const Resolved& plan, const Site& site);

} // namespace meshplan
