#pragma once

#include "model/targets/mcore/settings.h"
#include "model/targets/megatron/flaglist.h"

namespace meshplan::megatron {

Job writeJob(const Resolved& plan, const Split& split, const Profile& profile);

/// Without a split, the stages of a hybrid or of an automatic layout are left empty.
FlagList flagsOfJob(const Resolved& plan, const Split& split = {});

/// The model, but for a hybrid's pattern, which carries the stages too.
void writeModelFlags(FlagList& flags, const Architecture& architecture);
/// How the work is done: sizes, precision, memory, communication and kernels.
void writeLayoutFlags(FlagList& flags, const Resolved& plan, const Split& split);
/// What is learned and kept: data, schedule, checkpoints and logs.
void writeRunFlags(FlagList& flags, const Resolved& plan);

/// Writes each flag with the value in force of its plan key.
void copyKeys(FlagList& flags, const Plan& plan, std::initializer_list<const char*> names);

} // namespace meshplan::megatron
