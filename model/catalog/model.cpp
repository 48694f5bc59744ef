#include "model/catalog/model.h"

namespace meshplan {

Model::Model(Identity identity, const Architecture& architecture, Kinship kinship)
    : m_identity(std::move(identity)), m_architecture(completed(architecture)) {
    for (const Target& target : targets()) {
        for (const Release& release : target.releases)
            m_support.push_back(findSupport(release, m_architecture, m_identity.base, kinship));
    }
    m_blocksBefore.reserve(m_architecture.layers + 1);
    m_blocksBefore.emplace_back();
    for (const Layer& layer : decoderLayersOf(m_architecture))
        m_blocksBefore.push_back(PerBlock(m_blocksBefore.back()).add(layer));
    for (const Layer& layer : mtpLayersOf(m_architecture))
        m_mtpBlocks.add(layer);
    m_mtpBlocks[MtpJoin] = 1;

    for (size_t block = 0; block < blockCount; ++block) {
        if (uses(Block(block)))
            m_usedBlocks.push_back(Block(block));
    }
}

bool Model::uses(Block block) const {
    if (isInLayer(block))
        return has(block) || (m_architecture.mtpLayers > 0 && m_mtpBlocks[block] > 0);
    return block != Vision || m_architecture.visionLayers > 0;
}

} // namespace meshplan
