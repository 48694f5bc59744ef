#pragma once

// What a job starts from: its weights, data and checkpoints, as the targets prepare and check them.

#include "model/job/job.h"
#include "model/job/python.h"
#include "model/plan/resolved.h"

namespace meshplan {

/// Writes import.py. `convert` is the body of a function that fills `folder`; it imports the library itself, which
/// takes a while, so that weights that are in the cache cost no time.
Step importStep(const Resolved& plan, const std::string& library, const std::string& convert);
/// That step with the converter of Megatron-Bridge, which Megatron-LM uses too.
Step importStepOfBridge(const Resolved& plan);
/// Writes prepare.py, which hands the object of train.py that is named `root` to a function of `module`.
Step prepareStep(const Resolved& plan, const std::string& root, const std::string& module);

/// Code for the folders that those steps leave.
std::string examplesCode(PythonScript& script);
std::string indexCode(PythonScript& script);

/// Defines `start`, the checkpoint that the run starts from, and `checkpoints`, where it saves; each if there is one.
void writeFolders(PythonScript& script, const Resolved& plan);
/// The first lines of train.py's main block, which stop a job whose inputs are unusable.
void writeStartChecks(PythonScript& script, const Resolved& plan);

/// The files of resources/templates that the steps import, where `folder` holds the target's own. `dataModule` is the
/// one there that prepares data.
std::vector<JobFile> jobModules(const Resolved& plan, const std::string& folder, const std::string& dataModule);

/// Code for the seed in force.
std::string seedCode(PythonScript& script, const Resolved& plan);

} // namespace meshplan
