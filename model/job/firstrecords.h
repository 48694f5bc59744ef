#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// What the first lines of a file of raw text or of examples hold, as in "chats under \"messages\"". Throws an
/// InputError that names the line, if the plan could not train on them. The job's own steps check every record.
std::string describeFirstRecords(const Plan& plan, const Strings& lines);

} // namespace meshplan
