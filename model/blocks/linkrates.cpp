#include "model/blocks/linkrates.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

/// `kind` is the last part of the constants' names.
Wire wireOf(double peakBytesPerSecond, std::string_view kind, const Constants& constants) {
    const auto constant = [&](std::string_view name) { return constants.at(fmt::format("{}.{}", name, kind)); };
    return {.ringBytesPerSecond = peakBytesPerSecond * constant("ring"),
            .allToAllBytesPerSecond = peakBytesPerSecond * constant("all_to_all"),
            .fusedBytesPerSecond = peakBytesPerSecond * constant("fused_dispatch"),
            .latencySeconds = constant("latency_us") * 1e-6,
            .fusedLatencySeconds = constant("fused_latency_us") * 1e-6};
}

/// The fused dispatchers are not timed, so they follow the all-to-all, up to the rate of a ring.
void takeMeasured(Wire& wire, std::optional<double> gatherGbPerSecond, std::optional<double> allToAllGbPerSecond) {
    if (!gatherGbPerSecond || !allToAllGbPerSecond)
        return;
    const double fusedRatio = wire.fusedBytesPerSecond / wire.allToAllBytesPerSecond;
    wire.ringBytesPerSecond = 1e9 * *gatherGbPerSecond;
    wire.allToAllBytesPerSecond = 1e9 * *allToAllGbPerSecond;
    wire.fusedBytesPerSecond = std::min(fusedRatio * wire.allToAllBytesPerSecond,
                                        std::max(wire.ringBytesPerSecond, wire.allToAllBytesPerSecond));
}

void slowDown(Wire& wire, double peakBytesPerSecond, double ringSlowdown, double exchangeSlowdown) {
    wire.ringBytesPerSecond = std::min(peakBytesPerSecond, wire.ringBytesPerSecond / ringSlowdown);
    wire.allToAllBytesPerSecond = std::min(peakBytesPerSecond, wire.allToAllBytesPerSecond / exchangeSlowdown);
    wire.fusedBytesPerSecond = std::min(peakBytesPerSecond, wire.fusedBytesPerSecond / exchangeSlowdown);
    wire.latencySeconds *= ringSlowdown;
    wire.fusedLatencySeconds *= exchangeSlowdown;
}

} // namespace

LinkRates linkRates(const Plan& plan, const Site& site, const Slowdowns& slowdowns, const Constants& constants) {
    const Gpu& gpu = *plan.gpu;
    const Profile& profile = site.profile;
    const std::string_view fabric = fabricNames[size_t(profile.fabric.value_or(Fabric::Infiniband))];
    const double nvlinkPeak = gpu.nvlinkGbPerSecond * 1e9;
    const double pciePeak = gpu.hostGbPerSecond * 1e9;
    double networkPeak = profile.networkGbitPerSecond.value_or(gpu.networkGbitPerSecond) * 1e9 / 8;
    // NVIDIA's own fabric has full bandwidth between all nodes, which a cluster that names its fabric need not have.
    const std::string congestion = fmt::format("congestion.{}", profile.fabric ? fabric : "reference");
    LinkRates links{.nvlink = wireOf(nvlinkPeak, "nvlink", constants),
                    .pcie = wireOf(pciePeak, "pcie", constants),
                    .network = wireOf(networkPeak, fabric, constants),
                    .hopSeconds = constants.at("hop_us") * 1e-6,
                    .ringCongestion = constants.at(congestion),
                    .allToAllCongestion = constants.at(fmt::format("all_to_all_congestion.{}", fabric)),
                    .fusedCongestion = constants.at(fmt::format("fused_congestion.{}", fabric)),
                    .fusedForwardingShare = constants.at("fused_forwarding"),
                    .hostBytesPerSecond = pciePeak};
    if (const std::optional<MeasuredRates>& measured = site.calibrationOf(gpu).measured) {
        const bool nodeHasPcie = profile.nvlinkDomain.value_or(gpu.nvlinkDomain) < gpu.gpusPerNode;
        takeMeasured(nodeHasPcie ? links.pcie : links.nvlink, measured->nodeGatherGbPerSecond,
                     measured->nodeAllToAllGbPerSecond);
        takeMeasured(links.network, measured->networkGatherGbPerSecond, measured->networkAllToAllGbPerSecond);
        if (!profile.networkGbitPerSecond) // the adapters may be faster than those of NVIDIA's system
            networkPeak =
                std::max({networkPeak, links.network.ringBytesPerSecond, links.network.allToAllBytesPerSecond});
    }
    slowDown(links.nvlink, nvlinkPeak, slowdowns[Lag::Nvlink], slowdowns[Lag::Nvlink]);
    slowDown(links.pcie, pciePeak, slowdowns[Lag::Nvlink], slowdowns[Lag::Nvlink]);
    slowDown(links.network, networkPeak, slowdowns[Lag::Network], slowdowns[Lag::Exchange]);
    return links;
}

} // namespace meshplan
