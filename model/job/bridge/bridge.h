#pragma once

#include "model/job/megatron.h"

namespace meshplan {

TargetFiles bridgeFiles(const Plan& plan, const Split& split, const Profile& profile);

namespace bridge {

/// The start of train.py, which defines the names cfg and model.
void writeRecipe(PythonScript& py, const Plan& plan);

// Parts of train.py. They assume the names cfg and model.
void writeData(PythonScript& py, const Plan& plan);
void writeSchedule(PythonScript& py, const Plan& plan);
void writeCheckpoints(PythonScript& py, const Plan& plan);
void writeLogging(PythonScript& py, const Plan& plan);

} // namespace bridge
} // namespace meshplan
