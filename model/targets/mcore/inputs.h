#pragma once

// What a job starts from: its weights, data and checkpoints, as the targets prepare and check them.

#include "model/targets/mcore/weights.h"

namespace meshplan {

/// Adds the steps that tokenize, index or pack the data, if it needs any. prepare.py hands the object of train.py
/// that is named `root` to a function of `module`.
void addDataSteps(Job& job, const Resolved& plan, const std::string& root, const std::string& module);

/// Defines `training_data`, and `validation_data` if there is any, as blends of indexed prefixes.
void writeBlends(PythonScript& script, const Resolved& plan);

/// Code for the folders that those steps leave.
std::string examplesCode(PythonScript& script);
std::string indexCode(PythonScript& script);
std::string checkpointFolderCode(PythonScript& script, const Resolved& plan);

/// Defines `start`, the checkpoint that the run starts from, and `checkpoints`, where it saves; each if there is one.
void writeFolders(PythonScript& script, const Resolved& plan);
/// Writes the line that takes only the weights of `start`, or the one that goes on with its optimizer and step too.
void writeUseOfStart(PythonScript& script, const Resolved& plan, const std::string& takeWeights,
                     const std::string& takeState);
/// The first lines of train.py's main block, which stop a job whose inputs are unusable.
void writeStartChecks(PythonScript& script, const Resolved& plan);

/// The files of resources/templates that the steps import, where `folder` holds the target's own. `dataModule` is the
/// one there that prepares data.
std::vector<JobFile> jobModules(const Resolved& plan, const std::string& folder, const std::string& dataModule);

/// Code for the seed in force.
std::string seedCode(PythonScript& script, const Resolved& plan);

} // namespace meshplan
