#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// Every key of a plan.
const Table<Plan>& planTable();

/// The keys that say how the layers are cut into stages.
inline constexpr std::array splitKeys{"pipeline_layout", "embedding_in_split", "loss_in_split", "first_stage_layers",
                                      "last_stage_layers"};

// Changes that turn a whole feature off.
Json withoutGraphs();
Json withoutSplit();

/// Whether the field has any meaning for this plan's model and task.
bool appliesTo(const Field& field, const Plan& plan);

} // namespace meshplan
