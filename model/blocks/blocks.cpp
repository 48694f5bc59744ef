#include "model/blocks/blocks.h"

namespace meshplan {
namespace {

const BlockKind& blockKind(Block block) {
    switch (block) {
    case Attention: return attentionKind();
    case LocalAttention: return localAttentionKind();
    case Mamba: return mambaKind();
    case Mlp: return mlpKind();
    case Moe: return moeKind();
    case MtpJoin: return mtpJoinKind();
    case Embedding: return embeddingKind();
    case PositionTable: return positionTableKind();
    case Vision: return visionKind();
    case FinalNorm: return finalNormKind();
    case OutputMatrix: return outputMatrixKind();
    case Logits: break;
    }
    return logitsKind();
}

/// The job sizes a position table to its own sequences.
Sharding shardingOf(const Plan& plan) {
    return {.tp = double(plan.tp),
            .ep = double(plan.ep),
            .etp = double(plan.etp()),
            .vocab = paddedVocab(plan.architecture(), plan.tp),
            .positions = double(plan.seqLen())};
}

void countParameters(Block block, const BlockParameters& parameters, BlockCosts& costs) {
    const BlockKind& kind = blockKind(block);
    costs.denseParameters[block] = parameters.dense;
    costs.matrixParameters[block] = parameters.matrices;
    costs.expertParameters += parameters.expert;
    if (costs.shard.isFrozen) {
        costs.trainedDenseParameters[block] = kind.adapterParameters(costs.shard);
    } else if (kind.isTrained(costs.shard.architecture)) {
        costs.trainedDenseParameters[block] = parameters.dense;
        costs.trainedExpertParameters += parameters.expert;
    }
}

void countMemory(Block block, const BlockMemory& memory, BlockCosts& costs) {
    costs.keptBytes[block] = memory.keptBytes;
    costs.workBytes[block] = memory.workBytes;
    if (costs.shard.plan.gradientFusion() && !costs.shard.isFrozen)
        costs.placeholderBytes[block] = 2 * (costs.matrixParameters[block] + memory.furtherPlaceholderValues);
}

void countTime(Block block, const BlockTime& time, BlockCosts& costs) {
    costs.forwardSeconds[block] = time.forwardSeconds;
    costs.totalSeconds[block] = time.totalSeconds;
    for (size_t part = 0; part < time.parts.size(); ++part)
        costs.partSeconds[part][block] = time.parts[part];
    for (size_t group = 0; group < time.sentBytes.size(); ++group)
        costs.sentBytes[group][block] = time.sentBytes[group];
}

} // namespace

double parameterCount(const Model& model) {
    const Architecture& architecture = model.architecture();
    PerBlock counts = model.decoderBlocks();
    counts[Embedding] = counts[PositionTable] = counts[FinalNorm] = 1;
    counts[OutputMatrix] = architecture.tiedEmbeddings ? 0 : 1;
    double total = 0;
    for (const Block block : model.usedBlocks()) {
        const BlockParameters each = blockKind(block).parameters(architecture, Sharding::whole(architecture));
        total += counts[block] * (each.dense + each.expert);
    }
    return total;
}

ForwardFlops::ForwardFlops(const Model& model, double seqLen) {
    for (const Block block : model.usedBlocks()) {
        const BlockFlops flops = blockKind(block).flops(model.architecture(), seqLen);
        matrices[block] = flops.matrices;
        attention[block] = flops.attention;
    }
}

BlockCosts::BlockCosts(const Shard& slice) : shard(slice) {
    const Sharding sharding = shardingOf(shard.plan);
    double attentionSeconds = 0;
    for (const Block block : shard.plan.model->usedBlocks()) {
        const BlockKind& kind = blockKind(block);
        countParameters(block, kind.parameters(shard.architecture, sharding), *this);
        countMemory(block, kind.memory(shard), *this);
        BlockClock clock(shard, attentionSeconds);
        kind.time(shard, clock);
        if (block <= Mamba)
            attentionSeconds = clock.time().kernelSeconds();
        countTime(block, clock.time(), *this);
    }
}

void checkBlocks(const Resolved& plan, Findings& findings) {
    for (size_t block = 0; block < blockCount; ++block)
        blockKind(Block(block)).check(plan, findings);
}

} // namespace meshplan
