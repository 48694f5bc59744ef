#include "model/estimate/hardware.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan {
namespace {

/// Years from the first release with measurements of both kinds of model, within the measured range.
double releaseAge(const Resolved& plan) {
    const Strings parts = words(plan.release(), ".");
    const double year = toNumber<int>(parts.at(0)).value_or(0) + toNumber<int>(parts.at(1)).value_or(0) / 12.0;
    return std::clamp(year, 24.5, 26 + 8 / 12.0) - 26;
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

// NOLINTBEGIN(cppcoreguidelines-prefer-member-initializer): the values build on each other
Hardware::Hardware(const Resolved& plan, const Site& site, const Constants& constants) {
    const auto c = [&](std::string_view name) { return constants.at(std::string(name)); };
    const Gpu& gpu = *plan.gpu;
    const bool quantized = plan.precision != Precision::Bf16;
    const bool blackwell = gpu.capability >= 10;
    const std::string_view precision = precisionNames[size_t(plan.precision)];
    const double age = releaseAge(plan);
    const double kernels =
        blackwell ? std::pow(c("yearly_gain.blackwell"), age) : std::pow(c("yearly_gain.hopper"), age);
    const double moe = std::pow(c("yearly_gain.moe"), age);
    const double sustained = c("matmul." + gpu.like) * kernels * 1e12;
    const double memory = gpu.memoryGbPerSecond * 1e9;

    capacityBytes = gpu.memoryGib * gib;
    bf16Flops = gpu.bf16Tflops * sustained;
    matrixFlops = bf16Flops;
    if (quantized) {
        // A format that the GPU lacks is an error of the plan; its estimate stays that of BF16.
        const double peak = plan.isFp8() ? gpu.fp8Tflops : gpu.fp4Tflops;
        const double efficiency =
            plan.isFp8() ? c(blackwell ? "matmul.fp8_blackwell" : "matmul.fp8_hopper") : c("matmul.nvfp4");
        matrixFlops = std::max(bf16Flops, peak * sustained * efficiency *
                                              (plan.precision == Precision::Fp8Block ? c("matmul.fp8_blocks") : 1));
    }
    expertFlops = matrixFlops * c("matmul.grouped");
    attentionFlops = gpu.bf16Tflops * 1e12 * kernels * c("attention." + gpu.like) *
                     (plan.architecture().headDim < 128 ? c("attention.narrow_heads") : 1);
    scanFlops = memory * c("scan_flops_per_byte");
    operandBytes = memory / c("operand_traffic");
    gradientBytes = memory / c("gradient_traffic");
    elementwiseBytes = memory * c("elementwise") * kernels;
    permuteBytes = memory * c("permute") * moe / (plan.permuteFusion ? 1 : c("unfused_permute"));
    castPasses = quantized ? c(fmt::format("cast.{}", precision)) : 0;
    kernelSeconds = c("kernel_us") * 1e-6;
    expertSeconds = c(quantized ? "expert_us.quantized" : "expert_us.bf16") * 1e-6 / moe;
    adapterPasses = c("adapter_traffic");
    biasBytes = c("expert_bias_traffic");
    const Architecture& a = plan.architecture();
    rampRows = c("attention_ramp_keys");
    tailRows = c("attention_tail_rows");
    attentionBackward = c("attention_backward");

    const double host = (gpu.graceCpu ? c("launch.grace") : 1) * (quantized ? c("launch.quantized") : 1) * 1e-6;
    launchSeconds = c("launch_us") * host;
    moeLaunchSeconds = c("moe_launch_us") * host / moe;
    moeSyncSeconds = c("moe_sync_us") * 1e-6 / moe;
    graphedShare = c("launch.graphed");
    stepSeconds = c("step_ms") * 1e-3;
    stragglerShare = c("straggler");

    nvlinkBytes = gpu.nvlinkGbPerSecond * 1e9 * c("nvlink");
    networkBytes = site.profile.networkGbitPerSecond.value_or(gpu.networkGbitPerSecond) * 1e9 / 8 * c("network");
    hostBytes = gpu.hostGbPerSecond * 1e9;
    nvlinkLatency = c("nvlink_latency_us") * 1e-6;
    networkLatency = c("network_latency_us") * 1e-6;
    allToAllEfficiency = c("all_to_all.nvlink");
    networkAllToAllEfficiency = c("all_to_all.network");
    fusedDispatchEfficiency = c("fused_dispatch.nvlink");
    networkDispatchEfficiency = c("fused_dispatch.network");
    tpExposed = plan.overlap.tensor ? c("exposed.tp") : 1;
    ringOverhead = c("ring_overhead");
    dispatchExposed = plan.overlap.dispatch ? c("exposed.dispatch") : 1;
    sendExposed = c("exposed.send");
    interleavedSendExposed = c("exposed.interleaved_send");
    dpExposed = c("exposed.dp");
    fsdpExposed = c("exposed.fsdp");
    const bool natural = plan.routing == Routing::Natural && plan.architecture().experts > 0;
    routingDelay = natural ? c("routing_delay") : 1;
    const auto factor = site.timeFactors.find(gpu.id);
    timeFactor = factor == site.timeFactors.end() ? 1 : factor->second;

    routingGrowth = natural ? c("routing_growth") : 1;
    routingBurst = natural ? c("routing_burst") : 0;
    backwardWork = c("backward_work");
    graphBytes = c("graph_buffers");
    contextBytes = c("context_gib") * gib;
    communicatorBytes = c("communicator_gib") * gib;
    slack = c(plan.expandableSegments ? "slack.expandable" : "slack.plain") +
            (plan.graphs.areOn() ? c("slack.graphs") : 0) + (natural ? c("slack.dropless") : 0);
    slackBytes = c("slack_gib") * gib;
    graphPoolBytes = plan.graphs.areOn() ? c("graph_pools_gib") * gib : 0;
    memoryError = c(natural ? "error.memory_dropless" : "error.memory");
    unmeasuredMemoryError = c("error.memory_unmeasured");
    timeError = c(a.experts > 0 || a.hybrid ? "error.time_moe" : "error.time_dense");
}
// NOLINTEND(cppcoreguidelines-prefer-member-initializer)

} // namespace meshplan
