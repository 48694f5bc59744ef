#include "model/catalog/model.h"

namespace meshplan {
namespace {

Block blockOfLetter(char letter) {
    switch (letter) {
    case 'M': return Mamba;
    case '*': return Attention;
    case 'E': return Moe;
    default: return Mlp;
    }
}

PerBlock blocksOfLayer(const Architecture& a, int layer) {
    PerBlock counts;
    if (a.hybrid) {
        counts[blockOfLetter(a.pattern[layer])] = 1;
        return counts;
    }
    const int fullEvery = a.attentionChunk > 0 ? a.nopeInterval : a.windowSkip;
    const bool limited = a.attentionChunk > 0 || (!a.window.empty() && a.window.front() > 0);
    counts[limited && (fullEvery == 0 || (layer + 1) % fullEvery != 0) ? LocalAttention : Attention] = 1;
    const std::vector<int>& marks = a.moeLayers.marks;
    // A list of the wrong length is a finding of the rules; until it is mended, its last mark goes on.
    const bool routed =
        marks.empty() ? layer % a.moeLayers.every == 0 : marks[std::min<size_t>(layer, marks.size() - 1)] != 0;
    counts[a.experts > 0 && routed ? Moe : Mlp] = 1;
    return counts;
}

} // namespace

Model::Model(Identity identity, const Architecture& architecture, Kinship kinship)
    : m_identity(std::move(identity)), m_architecture(completed(architecture)) {
    const Architecture& a = m_architecture;
    for (const Target& target : targets())
        for (const Release& release : target.releases)
            m_support.push_back(findSupport(release, a, m_identity.base, kinship));
    m_blocksBefore.reserve(a.layers + 1);
    m_blocksBefore.emplace_back();
    for (int layer = 0; layer < a.layers; ++layer)
        m_blocksBefore.push_back(blocksOfLayer(a, layer).add(m_blocksBefore.back()));
    if (a.mtpPattern.empty())
        m_mtpBlocks = blocksOfLayer(a, a.layers - 1);
    for (const char letter : a.mtpPattern)
        ++m_mtpBlocks[blockOfLetter(letter)];
    m_mtpBlocks[MtpJoin] = 1;
}

double Model::parameters() const {
    PerBlock counts = decoderBlocks();
    counts[Embedding] = counts[PositionTable] = counts[FinalNorm] = 1;
    counts[OutputMatrix] = m_architecture.tiedEmbeddings ? 0 : 1;
    const BlockParameters each = blockParameters(m_architecture, {}, m_architecture.vocab);
    return counts.dot(each.dense) + counts.dot(each.expert);
}

} // namespace meshplan
