#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// Every key of a plan.
const Table<Plan>& planTable();

/// The groups of the table that hold a plan's main choices. A saved plan always states these.
bool isMainField(const Field& field);

/// Whether the field has any meaning for this plan's model and task.
bool appliesTo(const Field& field, const Plan& plan);

} // namespace meshplan
