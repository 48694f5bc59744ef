#include "model/blocks/hardware.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan {
namespace {

/// Years from the first release with measurements of both kinds of model, within the measured range.
double releaseAge(const Plan& plan) {
    constexpr double referenceYear = 26;
    constexpr double firstMeasuredYear = 24.5;
    constexpr double lastMeasuredYear = 26 + 8 / 12.0;
    const Strings parts = words(plan.release(), ".");
    const double year = toNumber<int>(parts.at(0)).value_or(0) + toNumber<int>(parts.at(1)).value_or(0) / 12.0;
    return std::clamp(year, firstMeasuredYear, lastMeasuredYear) - referenceYear;
}

double moeGain(const Plan& plan, const Constants& constants) {
    return std::pow(constants.at("yearly_gain.moe"), releaseAge(plan));
}

bool hasLearnedRouting(const Plan& plan) {
    return plan.routing == Routing::Natural && plan.architecture().experts > 0;
}

/// The data sheet's rate for the plan's FP8 or FP4, times that format's efficiency relative to BF16.
double quantizedTflops(const Plan& plan, const Constants& constants) {
    const Gpu& gpu = *plan.gpu;
    if (plan.precision == Precision::Bf16)
        return 0;
    if (!plan.isFp8())
        return gpu.fp4Tflops * constants.at("matmul.nvfp4");
    const double perTensor =
        gpu.fp8Tflops * constants.at(gpu.isBlackwell() ? "matmul.fp8_blackwell" : "matmul.fp8_hopper");
    return plan.precision == Precision::Fp8Block ? perTensor * constants.at("matmul.fp8_blocks") : perTensor;
}

KernelRates kernelRates(const Plan& plan, const Constants& constants) {
    const Gpu& gpu = *plan.gpu;
    const double yearlyGain = constants.at(gpu.isBlackwell() ? "yearly_gain.blackwell" : "yearly_gain.hopper");
    const double gain = std::pow(yearlyGain, releaseAge(plan));
    const double sustained = constants.at("matmul." + gpu.like) * gain * 1e12;
    // A format that the GPU lacks is an error of the plan; its estimate stays that of BF16.
    const double matrices = std::max(gpu.bf16Tflops, quantizedTflops(plan, constants)) * sustained;
    const double headShare = plan.architecture().headDim < 128 ? constants.at("attention.narrow_heads") : 1;
    const double bandwidth = gpu.memoryGbPerSecond * 1e9;
    const double permuteSlowdown = plan.permuteFusion ? 1 : constants.at("unfused_permute");
    return {.bf16FlopsPerSecond = gpu.bf16Tflops * sustained,
            .matrixFlopsPerSecond = matrices,
            .expertFlopsPerSecond = matrices * constants.at("matmul.grouped"),
            .attentionFlopsPerSecond = gpu.bf16Tflops * 1e12 * gain * constants.at("attention." + gpu.like) * headShare,
            .scanFlopsPerSecond = bandwidth * constants.at("scan_flops_per_byte"),
            .operandBytesPerSecond = bandwidth / constants.at("operand_traffic"),
            .gradientBytesPerSecond = bandwidth / constants.at("gradient_traffic"),
            .elementwiseBytesPerSecond = bandwidth * constants.at("elementwise") * gain,
            .permuteBytesPerSecond = bandwidth * constants.at("permute") * moeGain(plan, constants) / permuteSlowdown};
}

KernelOverheads kernelOverheads(const Plan& plan, const Constants& constants) {
    const std::string cast = fmt::format("cast.{}", precisionNames[size_t(plan.precision)]);
    return {.startSeconds = constants.at("kernel_us") * 1e-6,
            .castBytesPerValue = plan.precision == Precision::Bf16 ? 0 : constants.at(cast),
            .adapterPasses = constants.at("adapter_traffic"),
            .expertBiasBytesPerValue = constants.at("expert_bias_traffic"),
            .attentionRampKeys = constants.at("attention_ramp_keys"),
            .attentionTailRows = constants.at("attention_tail_rows"),
            .attentionBackwardRatio = constants.at("attention_backward"),
            .ringMergePasses = constants.at("ring_overhead"),
            .busiestExpertLoad = hasLearnedRouting(plan) ? constants.at("routing_delay") : 1};
}

HostCosts hostCosts(const Plan& plan, const Constants& constants) {
    const bool isQuantized = plan.precision != Precision::Bf16;
    const double cpuFactor = plan.gpu->graceCpu ? constants.at("launch.grace") : 1;
    const double launchFactor = cpuFactor * (isQuantized ? constants.at("launch.quantized") : 1);
    const double gain = moeGain(plan, constants);
    return {.attentionLaunchSeconds = constants.at("launch_us") * 1e-6 * launchFactor,
            .moeLaunchSeconds = constants.at("moe_launch_us") * 1e-6 * launchFactor / gain,
            .expertLaunchSeconds = constants.at(isQuantized ? "expert_us.quantized" : "expert_us.bf16") * 1e-6 / gain,
            .moeSyncSeconds = constants.at("moe_sync_us") * 1e-6 / gain,
            .graphedShare = constants.at("launch.graphed"),
            .stepSeconds = constants.at("step_ms") * 1e-3,
            .stragglerShare = constants.at("straggler")};
}

LinkRates linkRates(const Plan& plan, const Site& site, const Constants& constants) {
    const Gpu& gpu = *plan.gpu;
    const double networkGbitPerSecond = site.profile.networkGbitPerSecond.value_or(gpu.networkGbitPerSecond);
    return {.nvlinkBytesPerSecond = gpu.nvlinkGbPerSecond * 1e9 * constants.at("nvlink"),
            .networkBytesPerSecond = networkGbitPerSecond * 1e9 / 8 * constants.at("network"),
            .hostBytesPerSecond = gpu.hostGbPerSecond * 1e9,
            .nvlinkLatencySeconds = constants.at("nvlink_latency_us") * 1e-6,
            .networkLatencySeconds = constants.at("network_latency_us") * 1e-6,
            .nvlinkAllToAllEfficiency = constants.at("all_to_all.nvlink"),
            .networkAllToAllEfficiency = constants.at("all_to_all.network"),
            .nvlinkFusedEfficiency = constants.at("fused_dispatch.nvlink"),
            .networkFusedEfficiency = constants.at("fused_dispatch.network")};
}

ExposedShares exposedShares(const Resolved& plan, const Constants& constants) {
    return {.tensor = constants.at("exposed.tp"),
            .dispatch = plan.overlap.dispatch ? constants.at("exposed.dispatch") : 1,
            .send = constants.at("exposed.send"),
            .interleavedSend = constants.at("exposed.interleaved_send"),
            .replicas = constants.at("exposed.dp"),
            .fsdp = constants.at("exposed.fsdp")};
}

MemoryAllowances memoryAllowances(const Resolved& plan, const Constants& constants) {
    const bool isLearned = hasLearnedRouting(plan);
    double slackShare = constants.at(plan.expandableSegments ? "slack.expandable" : "slack.plain");
    if (plan.graphs.areOn())
        slackShare += constants.at("slack.graphs");
    if (isLearned)
        slackShare += constants.at("slack.dropless");
    return {.routingGrowth = isLearned ? constants.at("routing_growth") : 1,
            .routingBurst = isLearned ? constants.at("routing_burst") : 0,
            .liveGradientShare = constants.at("backward_work"),
            .graphBytesPerValue = constants.at("graph_buffers"),
            .contextBytes = constants.at("context_gib") * gib,
            .communicatorBytes = constants.at("communicator_gib") * gib,
            .slackShare = slackShare,
            .slackBytes = constants.at("slack_gib") * gib,
            .graphPoolBytes = plan.graphs.areOn() ? constants.at("graph_pools_gib") * gib : 0};
}

ErrorRanges errorRanges(const Plan& plan, const Constants& constants) {
    const bool isDense = plan.architecture().experts == 0 && !plan.architecture().hybrid;
    return {.memory = constants.at(hasLearnedRouting(plan) ? "error.memory_dropless" : "error.memory"),
            .unmeasuredMemory = constants.at("error.memory_unmeasured"),
            .time = constants.at(isDense ? "error.time_dense" : "error.time_moe")};
}

double calibrationOf(const Plan& plan, const Site& site) {
    const auto factor = site.timeFactors.find(plan.gpu->id);
    return factor == site.timeFactors.end() ? 1 : factor->second;
}

} // namespace

const Constants& builtInConstants() {
    static const Constants constants = [] {
        Constants values;
        const Json file = fromJsonText(resource("catalog/constants.json"));
        for (const auto& [name, entry] : file.items())
            values[name] = entry.at("value");
        return values;
    }();
    return constants;
}

Hardware::Hardware(const Resolved& plan, const Site& site, const Constants& constants)
    : capacityBytes(plan.gpu->memoryGib * gib), calibration(calibrationOf(plan, site)),
      rates(kernelRates(plan, constants)), overheads(kernelOverheads(plan, constants)),
      host(hostCosts(plan, constants)), links(linkRates(plan, site, constants)),
      exposed(exposedShares(plan, constants)), memory(memoryAllowances(plan, constants)),
      errors(errorRanges(plan, constants)) {}

} // namespace meshplan
