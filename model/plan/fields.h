#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// Every key of a plan.
const Table<Plan>& planTable();

/// Whether the field has any meaning for this plan's model and task.
bool appliesTo(const Field& field, const Plan& plan);

} // namespace meshplan
