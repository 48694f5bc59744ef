#pragma once

#include "model/plan/resolved.h"
#include "model/site/site.h"

namespace meshplan {

/// The values of resources/catalog/constants.json, which says what each one means.
using Constants = std::map<std::string, double, std::less<>>;

const Constants& builtInConstants();

/// What one GPU really achieves with a plan's precision, software release and site. Rates are per second. Nothing here
/// depends on the layout, so a search builds it once.
struct Hardware {
    Hardware(const Resolved& plan, const Site& site, const Constants& constants);

    double capacityBytes;

    double bf16Flops;
    double matrixFlops; ///< in the plan's precision
    double expertFlops;
    double attentionFlops;
    double scanFlops;
    double operandBytes; ///< the rate at which a product's operands add to its time
    double gradientBytes;
    double elementwiseBytes;
    double permuteBytes;
    double castPasses; ///< bytes moved to quantize one value
    double kernelSeconds;
    double expertSeconds;
    double rampRows;
    double tailRows;
    double attentionBackward;
    double adapterPasses;
    double biasBytes;

    double launchSeconds;
    double moeLaunchSeconds;
    double moeSyncSeconds;
    double graphedShare;
    double stepSeconds;
    double stragglerShare;

    double nvlinkBytes;
    double networkBytes;
    double hostBytes;
    double nvlinkLatency;
    double networkLatency;
    double allToAllEfficiency;
    double networkAllToAllEfficiency;
    double fusedDispatchEfficiency;
    double networkDispatchEfficiency;
    double tpExposed;
    double ringOverhead;
    double dispatchExposed;
    double sendExposed;
    double interleavedSendExposed;
    double dpExposed;
    double fsdpExposed;
    double routingDelay;
    double timeFactor;

    double routingGrowth;
    double routingBurst;
    double backwardWork;
    double graphBytes;
    double contextBytes;
    double communicatorBytes;
    double slack;
    double slackBytes;
    double graphPoolBytes;
    double memoryError;
    double unmeasuredMemoryError;
    double timeError;
};

} // namespace meshplan
