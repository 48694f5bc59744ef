#pragma once

// What the targets write in the same words, because they end in Megatron-Core's own configuration.

#include "model/layout/split.h"
#include "model/site/profile.h"
#include "model/targets/mcore/inputs.h"
#include "model/targets/mcore/log.h"
#include "model/targets/mcore/schedule.h"

namespace meshplan {

/// Fine-tuning sequences differ in their number of answer tokens. A mean for each microbatch would weigh them by how
/// the batch is cut, so that the layout would change the training.
bool weighsEachToken(const Resolved& plan);
/// With its padding. Fine-tuned and imported weights keep their shape where tp allows.
long long builtVocabulary(const Resolved& plan);
/// The plan's pipeline layout as Megatron takes it.
std::string layoutText(const Resolved& plan, const Split& split);
/// A hybrid's pattern, with bars between its chunks.
std::string patternWithStages(const Resolved& plan, const Split& split);
/// Whether the reduction of the gradients also divides them.
bool averagesInCollective(const Resolved& plan);
/// Whether the first and the last layer stay out of FP8, as NVIDIA's recipe for current scaling has it.
bool keepsOuterLayersInBf16(const Resolved& plan);
/// Whether the tokenizer is that of a model whose recipe runs its owner's code.
bool trustsTokenizerCode(const Resolved& plan);

void writeSizes(PythonScript& script, const std::string& owner, const Resolved& plan, const Split& split);

/// Recompute, offload, loss, fusions and routing.
void writeModelOptions(PythonScript& script, const std::string& config, const Resolved& plan);
void writeOptimizer(PythonScript& script, const std::string& optimizer, const Resolved& plan);
void writeDataParallel(PythonScript& script, const std::string& ddp, const Resolved& plan);
/// What a target's configuration does with an attribute that it does not have.
enum class Misspellings : std::uint8_t { AreRefused, PassInSilence };
/// The plan's overrides, then the profile's lines.
void writeOverrides(PythonScript& script, Misspellings misspellings, const Resolved& plan, const Profile& profile);

void writeProfileLines(PythonScript& script, const Profile& profile);

/// The library's name for the plan's precision. Throws an InputError if it has none.
std::string precisionRecipe(const Resolved& plan);
/// The arguments that NeMo's MegatronCommOverlapCallback and Bridge's CommOverlapConfig share.
PythonScript::Arguments overlapArguments(const Resolved& plan);
/// The name of NVIDIA's tuned tensor overlap for this width and GPU; empty if there is none.
std::string tunedOverlap(const Resolved& plan);
/// The arguments of the callback in callbacks.py.
PythonScript::Arguments watchArguments(const Resolved& plan);

} // namespace meshplan
