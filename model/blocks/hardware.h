#pragma once

#include "model/blocks/constants.h"
#include "model/plan/resolved.h"
#include "model/site/site.h"

namespace meshplan {

/// What one GPU sustains in its kernels.
struct KernelRates {
    double bf16FlopsPerSecond;
    double matrixFlopsPerSecond; ///< in the plan's precision
    double expertFlopsPerSecond;
    double attentionFlopsPerSecond;
    double scanFlopsPerSecond;
    double operandBytesPerSecond; ///< the rate at which a product's operands add to its time
    double gradientBytesPerSecond;
    double elementwiseBytesPerSecond;
    double permuteBytesPerSecond;
};

/// What kernels cost beyond their arithmetic.
struct KernelOverheads {
    double startSeconds;
    double elementwiseBackwardRatio;
    double normPasses;
    double castBytesPerValue;
    double adapterPasses;
    double expertBiasBytesPerValue;
    double routerBytesPerScore;
    double expertRampRows;
    double expertElementwiseShare; ///< what fused kernels leave of the experts' activations, casts and biases
    double attentionRampKeys;
    double attentionTailRows;
    double attentionBackwardRatio;
    double scanBackwardRatio;
    double ringMergePasses;
    double updateBytesPerParameter;
    double routingSkew; ///< 0 under even routing
    double routingSkewExponent;
    double mostExpertLoad;
};

/// The CPU's part. The launches are those of both passes of a block.
struct HostCosts {
    double attentionSeconds;
    double mlpSeconds;
    double mambaSeconds;
    double moeSeconds;
    double routerShare; ///< of moeSeconds
    double forwardShare;
    double ringStepSeconds;
    double collectiveSeconds;
    double recomputeSeconds;
    double weightHookSeconds;
    double fsdpSeconds;
    double expertSeconds;
    double moeSyncSeconds;
    double graphedShare;
    double stepSeconds;
    double layerStepSeconds;
    double stragglerShare;
};

/// What one GPU sends over one kind of link, by the kind of traffic.
struct Wire {
    double ringBytesPerSecond;
    double allToAllBytesPerSecond;
    double fusedBytesPerSecond; ///< DeepEP and HybridEP
    double latencySeconds;
    double fusedLatencySeconds;
};

struct LinkRates {
    Wire nvlink;
    Wire pcie;
    Wire network;
    double hopSeconds;     ///< for each island that a ring passes through
    double ringCongestion; ///< added to the time for each doubling of the islands beyond two
    double allToAllCongestion;
    double fusedCongestion;
    double fusedForwardingShare;
    double hostBytesPerSecond;
};

/// The share of each kind of traffic that overlapping does not hide, and what limits it.
struct ExposedShares {
    double tensor;
    double tensorBackward;
    double dispatch;
    double ring;
    double send;
    double interleavedSend;
    double replicas;
    double fsdp;
    double dispatchCover; ///< the share of a layer's kernels that its dispatch can hide behind
    double replicaCover;  ///< the same for the last microbatches and the gradients
};

struct MemoryAllowances {
    double routingGrowth;
    double routingBurst;
    double mostPeersForEachExpert;
    double liveGradientShare;
    double graphBytesPerValue;
    double kernelWorkspaceBytes;
    double fsdpPrefetchParameters;
    double contextBytes;
    double communicatorBytes;
    double slackShare;
    double slackBytes;
    double graphPoolBytes;
};

/// Half-widths of the stated ranges, as shares.
struct ErrorRanges {
    double memory;
    double unmeasuredMemory;
};

/// What one GPU really achieves with a plan's precision, software release and site. Nothing here depends on what a
/// search changes, so a search builds it once.
struct Hardware {
    Hardware(const Resolved& plan, const Site& site, const Constants& constants);

    double capacityBytes = 0;
    double calibration = 1;     ///< what is peculiar to this workload; it multiplies every time
    double unmeasuredShare = 0; ///< added to the time of a layout that no measured run resembles
    KernelRates rates{};
    KernelOverheads overheads{};
    HostCosts host{};
    LinkRates links{};
    ExposedShares exposed{};
    MemoryAllowances memory{};
    ErrorRanges errors{};
};

} // namespace meshplan
