#include "model/blocks/hardware.h"

#include "model/blocks/linkrates.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan {
namespace {

/// Years by which the plan's release is older than the last one that was measured, within the measured range.
double releaseAge(const Plan& plan) {
    constexpr double firstMeasuredYear = 24.5;
    constexpr double lastMeasuredYear = 26 + 10 / 12.0;
    const Strings parts = words(plan.release(), ".");
    const double year = toNumber<int>(parts.at(0)).value_or(0) + toNumber<int>(parts.at(1)).value_or(0) / 12.0;
    return lastMeasuredYear - std::clamp(year, firstMeasuredYear, lastMeasuredYear);
}

/// The constants hold for the latest software, so that no release can pass a physical bound. These are at least 1.
struct Immaturity {
    Immaturity(const Plan& plan, const Constants& constants) {
        const double years = releaseAge(plan);
        const bool isBlackwell = plan.gpu->isBlackwell();
        kernels = 1 + years * constants.at(isBlackwell ? "yearly_loss.blackwell" : "yearly_loss.hopper");
        experts = 1 + years * constants.at("yearly_loss.experts");
        expertLaunches = 1 + years * constants.at("yearly_loss.expert_launches");
    }

    double kernels;
    double experts;
    double expertLaunches;
};

bool hasLearnedRouting(const Plan& plan) {
    return plan.routing == Routing::Natural && plan.architecture().experts > 0;
}

/// The data sheet's rate for the plan's FP8 or FP4, times that format's efficiency relative to BF16.
double quantizedTflops(const Plan& plan, const Constants& constants) {
    const Gpu& gpu = *plan.gpu;
    if (plan.precision == Precision::Bf16)
        return 0;
    if (!plan.isFp8())
        return gpu.fp4Tflops *
               constants.at(gpu.fp4Tflops > 2.5 * gpu.fp8Tflops ? "matmul.nvfp4_ultra" : "matmul.nvfp4");
    const double perTensor =
        gpu.fp8Tflops * constants.at(gpu.isBlackwell() ? "matmul.fp8_blackwell" : "matmul.fp8_hopper");
    if (plan.precision == Precision::Fp8Mx)
        return perTensor * constants.at("matmul.fp8_mx");
    return plan.precision == Precision::Fp8Block ? perTensor * constants.at("matmul.fp8_blocks") : perTensor;
}

/// Of the BF16 peak.
struct PeakShares {
    double products;
    double attention;
};

/// `measure` runs each kernel back to back, as the H100's reference figures were taken. Its results replace a GPU's
/// constants in the proportion that those figures have to the H100's.
PeakShares peakShares(const Gpu& gpu, const std::optional<MeasuredRates>& measured, const Constants& constants) {
    if (!measured)
        return {gpu.efficiency * constants.at("matmul." + gpu.like),
                gpu.efficiency * constants.at("attention." + gpu.like)};
    return {measured->productTflops / gpu.bf16Tflops * constants.at("matmul.h100") / constants.at("measure.product"),
            measured->attentionTflops / gpu.bf16Tflops * constants.at("attention.h100") /
                constants.at("measure.attention")};
}

KernelRates kernelRates(const Plan& plan, const Site& site, const Slowdowns& slowdowns, const Constants& constants) {
    const Gpu& gpu = *plan.gpu;
    const Immaturity immaturity(plan, constants);
    const double slowdown = immaturity.kernels * slowdowns[Lag::Compute];
    const double expertSlowdown = immaturity.experts * slowdowns[Lag::Experts];
    const auto share = [](double ofPeak) { return std::min(1.0, ofPeak); };
    const PeakShares shares = peakShares(gpu, site.calibrationOf(gpu).measured, constants);
    const double sustained = share(shares.products / slowdown) * 1e12;
    // A format that the GPU lacks is an error of the plan; its estimate stays that of BF16.
    const double matrices = std::max(gpu.bf16Tflops, quantizedTflops(plan, constants)) * sustained;
    double attention = share(shares.attention / slowdown);
    if (plan.architecture().headDim < 128)
        attention *= constants.at("attention.narrow_heads");
    if (plan.architecture().attentionDropout > 0)
        attention *= constants.at("attention.dropout");
    const double bandwidth = gpu.memoryGbPerSecond * 1e9;
    const double permute = constants.at(plan.permuteFusion ? "permute" : "unfused_permute");
    return {.bf16FlopsPerSecond = gpu.bf16Tflops * sustained,
            .matrixFlopsPerSecond = matrices,
            .expertFlopsPerSecond = matrices * share(constants.at("matmul.grouped") / expertSlowdown),
            .attentionFlopsPerSecond = gpu.bf16Tflops * 1e12 * attention,
            .scanFlopsPerSecond = bandwidth * constants.at("scan_flops_per_byte") / slowdown,
            .operandBytesPerSecond = bandwidth / constants.at("operand_traffic") / slowdowns[Lag::Compute],
            .gradientBytesPerSecond = bandwidth / constants.at("gradient_traffic") / slowdowns[Lag::Compute],
            .elementwiseBytesPerSecond = bandwidth * share(constants.at("elementwise") / slowdown),
            .permuteBytesPerSecond = bandwidth * share(permute / slowdown / expertSlowdown)};
}

/// Routers that choose few of many experts are the least even.
double routingSkew(const Plan& plan, const Constants& constants) {
    if (!hasLearnedRouting(plan))
        return 0;
    const Architecture& architecture = plan.architecture();
    if (withFamilyValues(architecture).expertBias == true)
        return constants.at("routing_skew.with_bias");
    constexpr double usualSparsity = 16;
    const double sparsity = 1.0 * architecture.experts / architecture.topK / usualSparsity;
    return constants.at("routing_skew") * std::pow(sparsity, constants.at("routing_skew_sparsity"));
}

KernelOverheads kernelOverheads(const Resolved& plan, const Constants& constants) {
    const std::string cast = fmt::format("cast.{}", precisionNames[size_t(plan.precision)]);
    return {.startSeconds = constants.at("kernel_us") * 1e-6,
            .elementwiseBackwardRatio = constants.at("elementwise_backward"),
            .normPasses = constants.at("norm_passes"),
            .castBytesPerValue = plan.precision == Precision::Bf16 ? 0 : constants.at(cast),
            .adapterPasses = constants.at("adapter_traffic"),
            .expertBiasBytesPerValue = constants.at("expert_bias_traffic"),
            .routerBytesPerScore = constants.at("router_traffic"),
            .expertRampRows = constants.at("expert_ramp_rows"),
            .expertElementwiseShare =
                plan.graphs.stashesTokens && plan.graphs.holdsEveryKernel ? constants.at("fused_experts") : 1,
            .attentionRampKeys = constants.at("attention_ramp_keys"),
            .attentionTailRows = constants.at("attention_tail_rows"),
            .attentionBackwardRatio =
                constants.at(plan.architecture().mla ? "attention_backward.latent" : "attention_backward"),
            .scanBackwardRatio = constants.at("scan_backward"),
            .ringMergePasses = constants.at("ring_overhead"),
            .updateBytesPerParameter = constants.at("update_traffic"),
            .routingSkew = routingSkew(plan, constants),
            .routingSkewExponent = constants.at("routing_skew_exponent"),
            .mostExpertLoad = constants.at("routing_most_load")};
}

/// How much longer this host takes than an x86 host of NVIDIA's.
double hostSlowdown(const Plan& plan, const Site& site, const Constants& constants) {
    if (const std::optional<MeasuredRates>& measured = site.calibrationOf(*plan.gpu).measured)
        return measured->launchMicroseconds / constants.at("measure.launch_us");
    return plan.gpu->graceCpu ? constants.at("launch.grace") : 1;
}

HostCosts hostCosts(const Resolved& plan, const Site& site, const Slowdowns& slowdowns, const Constants& constants) {
    const bool isQuantized = plan.precision != Precision::Bf16;
    const double microsecond = 1e-6 * hostSlowdown(plan, site, constants) * slowdowns[Lag::Host];
    const double blockMicrosecond = microsecond * (isQuantized ? constants.at("launch.quantized") : 1);
    const double expertFactor = Immaturity(plan, constants).expertLaunches * slowdowns[Lag::Experts];
    const char* const attention = plan.architecture().mla ? "launch_us.latent_attention" : "launch_us.attention";
    double moeMicroseconds = constants.at(plan.hasFusedDispatcher() ? "launch_us.fused_moe" : "launch_us.moe");
    if (plan.routing == Routing::TokenDrop)
        moeMicroseconds *= constants.at("launch.token_drop");
    if (plan.overlap.dispatch)
        moeMicroseconds += constants.at("launch_us.dispatch_overlap");
    return {.attentionSeconds = constants.at(attention) * blockMicrosecond,
            .mlpSeconds = constants.at("launch_us.mlp") * blockMicrosecond,
            .mambaSeconds = constants.at("launch_us.mamba") * blockMicrosecond,
            .moeSeconds = moeMicroseconds * blockMicrosecond * expertFactor,
            .routerShare = constants.at("launch.router_share"),
            .forwardShare = constants.at("launch.forward_share"),
            .ringStepSeconds = constants.at("launch_us.ring_step") * microsecond,
            .collectiveSeconds = constants.at("launch_us.collective") * microsecond,
            .recomputeSeconds = constants.at("launch_us.recompute") * microsecond,
            .weightHookSeconds = plan.overlap.gradients ? constants.at("launch_us.weight_hook") * microsecond : 0,
            .fsdpSeconds = constants.at("launch_us.fsdp") * microsecond,

            .expertSeconds =
                constants.at(isQuantized ? "expert_us.quantized" : "expert_us.bf16") * microsecond * expertFactor,
            .moeSyncSeconds = constants.at("moe_sync_us") * microsecond * expertFactor,
            .graphedShare = constants.at("launch.graphed"),
            .stepSeconds = constants.at(plan.graphs.spanIteration() ? "step_us.graphed" : "step_us") * microsecond,
            .layerStepSeconds = plan.graphs.spanIteration() ? 0 : constants.at("step_us.layer") * microsecond,
            .stragglerShare = constants.at("straggler") * slowdowns[Lag::Stragglers]};
}

ExposedShares exposedShares(const Resolved& plan, const Constants& constants) {
    return {.tensor = constants.at(plan.gpu->isBlackwell() ? "exposed.tp.blackwell" : "exposed.tp"),
            .tensorBackward = constants.at("exposed.tp_backward"),
            .dispatch = plan.overlap.dispatch ? constants.at("exposed.dispatch") : 1,
            .ring = constants.at("exposed.ring"),
            .send = constants.at("exposed.send"),
            .interleavedSend = constants.at("exposed.interleaved_send"),
            .replicas = constants.at("exposed.dp"),
            .fsdp = constants.at("exposed.fsdp"),
            .dispatchCover = constants.at("cover.dispatch"),
            .replicaCover = constants.at("cover.dp")};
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
            .mostPeersForEachExpert = constants.at("routing_burst_peers"),
            .liveGradientShare = constants.at("backward_work"),
            .graphBytesPerValue = constants.at("graph_buffers"),
            .kernelWorkspaceBytes =
                (constants.at("workspace_gib") + (plan.model->has(Moe) ? constants.at("workspace_gib.experts") : 0)) *
                gib,
            .fsdpPrefetchParameters = constants.at("fsdp_prefetch_parameters"),
            .contextBytes = constants.at("context_gib") * gib,
            .communicatorBytes = constants.at("communicator_gib") * gib,
            .slackShare = slackShare,
            .slackBytes = constants.at("slack_gib") * gib,
            .graphPoolBytes = plan.graphs.areOn() ? constants.at("graph_pools_gib") * gib : 0};
}

ErrorRanges errorRanges(const Plan& plan, const Constants& constants) {
    return {.memory = constants.at(hasLearnedRouting(plan) ? "error.memory_dropless" : "error.memory"),
            .unmeasuredMemory = constants.at("error.memory_unmeasured")};
}

} // namespace

Hardware::Hardware(const Resolved& plan, const Site& site, const Constants& constants)
    : capacityBytes(plan.gpu->memoryGib * gib), unmeasuredShare(constants.at("unmeasured_layout")),
      overheads(kernelOverheads(plan, constants)), exposed(exposedShares(plan, constants)),
      memory(memoryAllowances(plan, constants)), errors(errorRanges(plan, constants)) {
    const Slowdowns slowdowns(plan, site, constants);
    calibration = slowdowns.ofWorkload();
    rates = kernelRates(plan, site, slowdowns, constants);
    host = hostCosts(plan, site, slowdowns, constants);
    links = linkRates(plan, site, slowdowns, constants);
}

} // namespace meshplan
