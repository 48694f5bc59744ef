#pragma once

#include "model/blocks/hardware.h"
#include "model/blocks/timepart.h"
#include "model/estimate/unmeasured.h"
#include "model/estimate/wholerun.h"
#include "model/site/ranks.h"

namespace meshplan {

/// No if the estimate of any stage exceeds the GPU; Tight if only the top of its range does.
enum class Fit : std::uint8_t { Yes, Tight, No };
inline constexpr std::array<std::string_view, 3> fitNames{"yes", "tight", "no"};

enum class MemoryPart : std::uint8_t { Weights, Gradients, Optimizer, Activations, Loss, Workspace, Slack, Runtime };

struct PartName {
    std::string_view key;
    std::string_view label;
    std::string_view help; ///< what it is, and which setting shrinks it
};
extern const std::array<PartName, 8> memoryPartNames;
extern const std::array<PartName, 13> timePartNames;

/// One GPU of one pipeline rank.
struct StageEstimate {
    double parameters = 0;
    std::array<double, 8> bytes{}; ///< by MemoryPart, at the peak
    double staticBytes = 0;        ///< between steps
    double allocatedBytes = 0;     ///< PyTorch's peak
    double totalBytes = 0;         ///< with slack, context and NCCL
    double lowBytes = 0;
    double highBytes = 0;
    double forwardSeconds = 0; ///< of one microbatch through all its chunks
    double busySeconds = 0;    ///< forward and backward

    [[nodiscard]] double part(MemoryPart which) const { return bytes[size_t(which)]; }
    double& part(MemoryPart which) { return bytes[size_t(which)]; }
};

struct Estimate {
    Fit fit = Fit::No;
    double capacityBytes = 0;
    std::vector<StageEstimate> stages;
    int fullestStage = 0;

    double stepSeconds = 0;
    double tokensPerGpuSecond = 0;
    std::array<double, 13> seconds{};  ///< by TimePart, on the slowest stage
    std::array<double, 7> sentBytes{}; ///< by Group: what one GPU of that stage sends in a step

    double& secondsIn(TimePart part) { return seconds[size_t(part)]; }
    double& sentIn(Group group) { return sentBytes[size_t(group)]; }
    [[nodiscard]] const StageEstimate& fullest() const { return stages[fullestStage]; }
};

/// Nothing if the plan's sizes define no layout. Other issues of the plan do not matter.
std::optional<Estimate> estimate(const Plan& plan, const Site& site = {},
                                 const Constants& constants = builtInConstants());

/// What follows from a step time.
struct Throughput {
    double modelTflopsPerGpu = 0; ///< causal attention counts half; recomputing does not count
    double mfu = 0;               ///< against the GPU's peak in the plan's precision
    double tokens = 0;            ///< the budget, or those of all steps
    bool isForSample = false;     ///< the job has yet to count its data, so the figures are for `tokens` of it
    double goodput = 1;
    double days = 0;
    double gpuHours = 0;
    std::optional<double> cost;
};

Throughput throughput(const Plan& plan, const Site& site, double stepSeconds);

} // namespace meshplan
