#pragma once

// The way of a model's weights from Hugging Face's format, and back into it.

#include "model/job/job.h"
#include "model/job/python.h"
#include "model/plan/resolved.h"

namespace meshplan {

/// Whether the job imports its weights, or will if its initial_checkpoint turns out to be a Hugging Face folder.
bool mayImport(const Resolved& plan);

/// Writes import.py. `convert` is the body of a function that fills `folder`; it imports the library itself, which
/// takes a while, so that weights that are in the cache cost no time.
Step importStep(const Resolved& plan, const std::string& library, const std::string& convert);
/// That step with the converter of Megatron-Bridge, which Megatron-LM uses too.
Step importStepOfBridge(const Resolved& plan);

/// Adds export.py, if the plan exports. It takes the last checkpoint, or the one that the plan's export names.
void addExport(Job& job, const Resolved& plan);

/// Defines `start`, the checkpoint that the run starts from, if there is one.
void writeStart(PythonScript& script, const Resolved& plan);
/// Code that is true if `start` holds nothing but weights. Empty if the plan leaves no doubt.
std::string onlyWeightsCode(const Resolved& plan);
/// Code for the tokenizer's name or folder.
std::string tokenizerCode(PythonScript& script, const Resolved& plan);

} // namespace meshplan
