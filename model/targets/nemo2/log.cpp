#include "model/targets/nemo2/nemo2.h"

#include <cmath>

namespace meshplan::nemo2 {

LogLine readLogLine(std::string_view line) {
    const auto iteration = iterationIn(line);
    const auto seconds = iteration ? numberAfter(line, "train_step_timing in s:") : std::nullopt;
    if (!seconds)
        return {};
    // NeMo counts from 0, and its iteration starts again with each epoch.
    const double step = numberAfter(line, "global_step:").value_or(*iteration) + 1;
    return {.step = LoggedStep{.number = std::llround(step),
                               .seconds = *seconds,
                               .loss = numberAfter(line, "reduced_train_loss:").value_or(NAN)},
            .reservedBytes = std::max(numberAfter(line, "max_memory_reserved:").value_or(0),
                                      numberAfter(line, "peak_memory_usage:").value_or(0))};
}

} // namespace meshplan::nemo2
