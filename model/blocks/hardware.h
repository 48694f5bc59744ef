#pragma once

#include "model/plan/resolved.h"
#include "model/site/site.h"

namespace meshplan {

/// The values of resources/catalog/constants.json, which says what each one means.
using Constants = std::map<std::string, double, std::less<>>;

const Constants& builtInConstants();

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
    double castBytesPerValue;
    double adapterPasses;
    double expertBiasBytesPerValue;
    double attentionRampKeys;
    double attentionTailRows;
    double attentionBackwardRatio;
    double ringMergePasses;
    double busiestExpertLoad; ///< over the even share
};

/// The CPU's part.
struct HostCosts {
    double attentionLaunchSeconds;
    double moeLaunchSeconds;
    double expertLaunchSeconds;
    double moeSyncSeconds;
    double graphedShare;
    double stepSeconds;
    double stragglerShare;
};

struct LinkRates {
    double nvlinkBytesPerSecond;
    double networkBytesPerSecond;
    double hostBytesPerSecond;
    double nvlinkLatencySeconds;
    double networkLatencySeconds;
    double nvlinkAllToAllEfficiency; ///< these four are relative to a ring
    double networkAllToAllEfficiency;
    double nvlinkFusedEfficiency;
    double networkFusedEfficiency;
};

/// The share of each kind of traffic that overlapping does not hide.
struct ExposedShares {
    double tensor;
    double dispatch;
    double send;
    double interleavedSend;
    double replicas;
    double fsdp;
};

struct MemoryAllowances {
    double routingGrowth;
    double routingBurst;
    double liveGradientShare;
    double graphBytesPerValue;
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
    double time;
};

/// What one GPU really achieves with a plan's precision, software release and site. Nothing here depends on what a
/// search changes, so a search builds it once.
struct Hardware {
    Hardware(const Resolved& plan, const Site& site, const Constants& constants);

    double capacityBytes;
    double calibration; ///< multiplies every time
    KernelRates rates;
    KernelOverheads overheads;
    HostCosts host;
    LinkRates links;
    ExposedShares exposed;
    MemoryAllowances memory;
    ErrorRanges errors;
};

} // namespace meshplan
