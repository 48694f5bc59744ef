#pragma once

#include "model/base/table.h"

namespace meshplan {

/// `groups`, then the plan's keys that say what a run reads, learns, saves and logs, whatever its layout.
std::vector<FieldList::Group> withRunFields(std::vector<FieldList::Group> groups);

} // namespace meshplan
