#pragma once

#include "model/targets/mcore/settings.h"

namespace meshplan::bridge {

Job writeJob(const Resolved& plan, const Split& split, const Profile& profile);

/// The start of train.py, which defines the names cfg and model.
void writeRecipe(PythonScript& script, const Resolved& plan);

// Parts of train.py. They assume the names cfg and model.
void writeData(PythonScript& script, const Resolved& plan);
void writeSchedule(PythonScript& script, const Resolved& plan);
void writeCheckpoints(PythonScript& script, const Resolved& plan);
void writeLogging(PythonScript& script, const Resolved& plan);

} // namespace meshplan::bridge
