#pragma once

#include "model/job/logline.h"

namespace meshplan {

/// Reads the lines that Megatron's own training loop prints.
LogLine readMegatronLogLine(std::string_view line);

} // namespace meshplan
