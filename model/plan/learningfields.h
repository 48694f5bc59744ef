#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// The keys of the optimizer and its schedule.
std::vector<Field> learningFields();

} // namespace meshplan
