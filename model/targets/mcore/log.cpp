#include "model/targets/mcore/log.h"

#include <cmath>

namespace meshplan {

LogLine readMegatronLogLine(std::string_view line) {
    LogLine said{.reservedBytes = 1e9 * numberAfter(line, "mem-max-reserved-gigabytes:").value_or(0)};
    const auto iteration = iterationIn(line);
    if (!iteration)
        return said;
    if (const auto milliseconds = numberAfter(line, "elapsed time per iteration (ms):"))
        said.step = {.number = std::llround(*iteration),
                     .seconds = *milliseconds / 1000,
                     .loss = numberAfter(line, "lm loss:").value_or(NAN)};
    return said;
}

} // namespace meshplan
