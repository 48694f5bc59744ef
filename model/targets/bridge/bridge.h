#pragma once

#include "model/targets/mcore/settings.h"

namespace meshplan::bridge {

Job writeJob(const Resolved& plan, const Split& split, const Profile& profile);

/// The start of train.py, which defines the names cfg and model.
void writeRecipe(PythonScript& py, const Resolved& plan);

// Parts of train.py. They assume the names cfg and model.
void writeData(PythonScript& py, const Resolved& plan);
void writeSchedule(PythonScript& py, const Resolved& plan);
void writeCheckpoints(PythonScript& py, const Resolved& plan);
void writeLogging(PythonScript& py, const Resolved& plan);

} // namespace meshplan::bridge
