#include "model/blocks/shard.h"

namespace meshplan {
namespace {

/// With the scales that blocks of values share.
double bytesPerValue(Precision precision) {
    switch (precision) {
    case Precision::Bf16: return 2;
    case Precision::Fp8Delayed:
    case Precision::Fp8Current: return 1;
    case Precision::Fp8Mx:
    case Precision::Fp8Block: return 1 + 1 / 32.0;
    case Precision::Nvfp4: break;
    }
    return 0.5 + 1 / 16.0;
}

} // namespace

Shard::Shard(const Resolved& resolved, const Site& site, const Hardware& achieved, const ModuleSet& loraTargets)
    : plan(resolved), architecture(plan.architecture()), hardware(achieved), adaptedLinears(loraTargets), tp(plan.tp),
      tokens(1.0 * plan.seqLen() * plan.microBatch / plan.cp),
      ownTokens(plan.sequenceParallel() ? tokens / tp : tokens), hidden(architecture.hidden),
      streamValues(ownTokens * hidden), gateFactor(architecture.gated ? 2 : 1),
      valueBytes(bytesPerValue(plan.precision)), topology(plan, site), isFrozen(plan.task == Task::Lora) {}

double Shard::frameBytes(double normOutputBytesPerValue) const {
    double bytesPerStreamValue = 2 + normOutputBytesPerValue;
    if (architecture.hiddenDropout > 0)
        bytesPerStreamValue += 1;
    if (plan.graphs.extent == Resolved::Graphs::Extent::Layers)
        bytesPerStreamValue += hardware.memory.graphBytesPerValue;
    return streamValues * bytesPerStreamValue + 4 * ownTokens;
}

} // namespace meshplan
