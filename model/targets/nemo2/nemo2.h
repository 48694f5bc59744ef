#pragma once

#include "model/targets/mcore/settings.h"

namespace meshplan::nemo2 {

Job writeJob(const Resolved& plan, const Split& split, const Profile& profile);
LogLine readLogLine(std::string_view line);

/// The start of train.py, which defines the names recipe, trainer, strategy and config.
void writeRecipe(PythonScript& script, const Resolved& plan);

// Parts of train.py. They assume the names recipe, trainer, strategy and config.
void writeData(PythonScript& script, const Resolved& plan);
void writeSchedule(PythonScript& script, const Resolved& plan);
void writeCheckpoints(PythonScript& script, const Resolved& plan);
void writeLogging(PythonScript& script, const Resolved& plan);

/// Appends run.Config(Class, ...) to the trainer's callbacks.
void addCallback(PythonScript& script, const std::string& module, const std::string& name,
                 PythonScript::Arguments arguments = {});

} // namespace meshplan::nemo2
