#include "model/layout/split.h"
#include "model/blocks/blocks.h"

#include <fmt/ranges.h>

#include <queue>

namespace meshplan {

bool Split::assign(const Plan& plan) {
    if (plan.pp * plan.vp > maxChunks || (plan.pp == 1 && plan.vp > 1))
        return false;
    m_chunks.resize(size_t(plan.pp) * plan.vp);
    m_stages.assign(plan.pp, {});
    for (Chunk& chunk : m_chunks)
        chunk.layers = chunk.mtp = 0;
    m_chunks.back().mtp = plan.mtpLayers();
    bool isCounted = true;
    if (plan.layout.isAuto())
        countBalanced(plan);
    else if (plan.layout.isExplicit())
        isCounted = countExplicit(plan);
    else
        isCounted = plan.isUneven() ? countUneven(plan) : countEven(plan);
    if (!isCounted)
        return false;
    int next = 0;
    for (Chunk& chunk : m_chunks) {
        chunk.first = next;
        next += chunk.layers;
        if (chunk.layers < 0)
            return false;
    }
    if (next != plan.architecture().layers)
        return false;
    fill(plan);
    return true;
}

bool Split::countExplicit(const Plan& plan) {
    const auto& stages = plan.layout.stages();
    if (stages.size() != m_chunks.size())
        return false;
    for (size_t i = 0; i < stages.size(); ++i) {
        m_chunks[i].layers = stages[i].layers;
        if (plan.layout.total().mtp > 0)
            m_chunks[i].mtp = stages[i].mtp;
    }
    return true;
}

bool Split::countUneven(const Plan& plan) {
    const int middleStages = plan.pp - int(plan.firstStageLayers.has_value()) - int(plan.lastStageLayers.has_value());
    const int middleLayers =
        plan.architecture().layers - plan.firstStageLayers.value_or(0) - plan.lastStageLayers.value_or(0);
    for (size_t i = 0; i < m_chunks.size(); ++i) {
        const int rank = int(i) % plan.pp;
        int layers = middleStages > 0 ? middleLayers / middleStages : 0;
        if (rank == 0)
            layers = plan.firstStageLayers.value_or(layers);
        if (rank == plan.pp - 1)
            layers = plan.lastStageLayers.value_or(layers);
        m_chunks[i].layers = layers / plan.vp;
    }
    return middleLayers >= 0;
}

bool Split::countEven(const Plan& plan) {
    const int slots = plan.architecture().layers + int(plan.embeddingInSplit) + int(plan.lossInSplit);
    const int each = slots / int(m_chunks.size());
    for (Chunk& chunk : m_chunks)
        chunk.layers = each;
    m_chunks.front().layers -= int(plan.embeddingInSplit);
    m_chunks.back().layers -= int(plan.lossInSplit);
    return each > 0;
}

/// Gives each layer in turn to the lightest chunk. The loss and MTP weigh what they compute, in layers. The embedding
/// computes nothing, but its stage has the most activations, so it counts as half a layer.
void Split::countBalanced(const Plan& plan) {
    const Architecture& architecture = plan.architecture();
    const ForwardFlops flops(*plan.model, plan.seqLen());
    const PerBlock work = PerBlock(flops.matrices).add(flops.attention);
    const double layer = plan.model->decoderBlocks().dot(work) / architecture.layers;
    const double front = 0.5 + work[Vision] / layer;
    double back =
        (work[Logits] * (1 + plan.mtpLayers()) + plan.mtpLayers() * plan.model->mtpBlocks().dot(work)) / layer;
    int left = architecture.layers;
    if (plan.mtpLayers() > 0 && !plan.can().placeMtpAlone) {
        m_chunks.back().layers = 1;
        back += 1;
        --left;
    }
    // Among equals, the first chunks of all ranks go before any second chunk, and the two ends go last.
    const auto tieOrder = [&](int index) {
        return std::pair(index % plan.pp == 0 || index % plan.pp == plan.pp - 1, index);
    };
    std::vector<double> rankWeights(plan.pp);
    rankWeights.front() += front;
    rankWeights.back() += back;
    using Entry = std::tuple<double, double, std::pair<bool, int>>; // chunk weight, rank weight, order
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> lightest;
    const int count = int(m_chunks.size());
    for (int i = 0; i < count; ++i)
        lightest.emplace((i == 0 ? front : 0) + (i == count - 1 ? back : 0), rankWeights[i % plan.pp], tieOrder(i));
    while (left > 0) {
        auto [weight, rankWeight, order] = lightest.top();
        lightest.pop();
        double& current = rankWeights[order.second % plan.pp];
        if (rankWeight == current) { // otherwise its rank has grown since, and it queues again
            ++m_chunks[order.second].layers;
            weight += 1;
            current += 1;
            --left;
        }
        lightest.emplace(weight, current, order);
    }
}

void Split::fill(const Plan& plan) {
    const Architecture& architecture = plan.architecture();
    for (Chunk& chunk : m_chunks)
        chunk.run = plan.model->blocks(chunk.first, chunk.layers);
    PerBlock& front = m_chunks.front().run;
    front[Embedding] = front[PositionTable] = 1;
    front[Vision] = architecture.visionLayers > 0 ? 1 : 0;
    m_chunks.back().run[FinalNorm] = 1;
    m_chunks.back().run[Logits] = 1 + plan.mtpLayers();

    for (int rank = 0; rank < plan.pp; ++rank) {
        StageContents& stage = m_stages[rank];
        stage.likePrevious = rank > 0 && !architecture.hybrid;
        int mtp = 0;
        for (int index = 0; index < plan.vp; ++index) {
            Chunk& current = m_chunks[size_t(index) * plan.pp + rank];
            if (current.mtp > 0)
                current.run.add(plan.model->mtpBlocks(), current.mtp);
            mtp += current.mtp;
            stage.run.add(current.run);
            stage.deepestChunk = std::max(stage.deepestChunk, current.layers);
            stage.uniform = stage.uniform && (index == 0 || current.run == chunk(rank, 0).run);
            stage.likePrevious = stage.likePrevious && current.run == chunk(rank - 1, index).run;
        }
        stage.held = stage.run;
        if (architecture.mtpRepeated && mtp > 1)
            stage.held.add(plan.model->mtpBlocks(), 1 - mtp);
        if (mtp > 0) // MTP embeds the tokens again
            stage.held[Embedding] = 1;
    }
    m_stages.back().held[OutputMatrix] = architecture.tiedEmbeddings && m_stages.back().held[Embedding] > 0 ? 0 : 1;
}

std::string Split::text() const {
    Strings stages;
    for (const Chunk& chunk : m_chunks)
        stages.push_back((chunk.layers > 3 ? fmt::format("t*{}", chunk.layers) : std::string(chunk.layers, 't')) +
                         std::string(chunk.mtp, 'm'));
    return fmt::format("E{}L", fmt::join(stages, "|"));
}

std::string describeChunk(const Chunk& chunk) {
    Strings parts;
    if (chunk.run[Vision] > 0)
        parts.emplace_back("vision tower");
    if (chunk.run[Embedding] > 0)
        parts.emplace_back("embedding");
    if (chunk.layers > 0)
        parts.push_back(chunk.layers == 1 ? fmt::format("layer {}", chunk.first)
                                          : fmt::format("layers {}-{}", chunk.first, chunk.first + chunk.layers - 1));
    if (chunk.mtp > 0)
        parts.emplace_back("MTP");
    if (chunk.run[Logits] > 0)
        parts.emplace_back("loss");
    return parts.empty() ? "nothing" : fmt::format("{}", fmt::join(parts, ", "));
}

} // namespace meshplan
