#pragma once

// What meshplan has learned of one kind of GPU on one cluster.

#include "model/base/text.h"

#include <array>
#include <cstdint>
#include <optional>

namespace meshplan {

/// The ways in which a cluster can be slower than its constants say, each by itself.
enum class Lag : std::uint8_t { Compute, Experts, Host, Nvlink, Network, Exchange, Stragglers };
inline constexpr std::array<std::string_view, 7> lagNames{"compute", "experts",  "host",      "nvlink",
                                                          "network", "exchange", "stragglers"};
inline constexpr size_t lagCount = lagNames.size();
inline constexpr std::array<std::string_view, lagCount> lagLabels{"kernels",
                                                                  "the experts' kernels and launches",
                                                                  "the host's launches",
                                                                  "traffic within a node or rack",
                                                                  "gradients and sends over the network",
                                                                  "expert traffic over the network",
                                                                  "waiting for slow nodes"};

/// What the job of `measure` timed. The links are absent where it had one rank on a node, or one node.
struct MeasuredRates {
    std::string device;
    double productTflops = 0;
    double attentionTflops = 0;
    double launchMicroseconds = 0;
    double nodeWriteGbPerSecond = 0;
    std::optional<double> nodeGatherGbPerSecond;
    std::optional<double> nodeAllToAllGbPerSecond;
    std::optional<double> networkGatherGbPerSecond;
    std::optional<double> networkAllToAllGbPerSecond;

    bool operator==(const MeasuredRates&) const = default;
};

/// From the JSON that the job printed; nothing if that is incomplete, or has a figure that is not above zero.
std::optional<MeasuredRates> parseMeasuredRates(std::string_view text);
/// A line for each figure.
Strings describeMeasuredRates(const MeasuredRates& rates);

struct Calibration {
    std::optional<MeasuredRates> measured;

    int runs = 0;
    /// The median, over those runs, of the step time with calibration over that without.
    double typicalFactor = 1;
    std::array<double, lagCount> slowdowns{}; ///< what the deviations come to, for showing them
    /// The workloads that have run. What is peculiar to one corrects that one alone.
    Strings workloads;
    /// For each Lag and then each workload: by how many of its prior's spreads it is slower.
    std::vector<double> deviations = std::vector<double>(lagCount);
    /// Of the deviations, row by row. It is empty without runs, and the priors then hold.
    std::vector<double> covariance;

    bool operator==(const Calibration&) const = default;
};

} // namespace meshplan
