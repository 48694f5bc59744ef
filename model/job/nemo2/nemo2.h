#pragma once

#include "model/job/megatron.h"

namespace meshplan {

TargetFiles nemo2Files(const Resolved& plan, const Split& split, const Profile& profile);

namespace nemo2 {

/// The start of train.py, which defines the names recipe, trainer, strategy and config.
void writeRecipe(PythonScript& py, const Resolved& plan);

// Parts of train.py. They assume the names recipe, trainer, strategy and config.
void writeData(PythonScript& py, const Resolved& plan);
void writeSchedule(PythonScript& py, const Resolved& plan);
void writeCheckpoints(PythonScript& py, const Resolved& plan);
void writeLogging(PythonScript& py, const Resolved& plan);

/// Appends run.Config(Class, ...) to the trainer's callbacks.
void addCallback(PythonScript& py, const std::string& module, const std::string& name,
                 PythonScript::Arguments arguments = {});

} // namespace nemo2
} // namespace meshplan
