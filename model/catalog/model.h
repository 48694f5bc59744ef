#pragma once

#include "model/catalog/layers.h"
#include "model/catalog/support.h"

#include <memory>

namespace meshplan {

/// An architecture with what follows from it. Immutable, and shared between plans.
class Model {
public:
    struct Identity {
        std::string id;   ///< in the catalogue; empty for an architecture that a plan spells out
        std::string name; ///< for people
        std::string base; ///< the built-in model that it is, or starts from
        Strings reshaped; ///< keys in which it differs from the built-in model whose weights its hf_id names
    };

    Model(Identity identity, const Architecture& architecture, Kinship kinship);

    [[nodiscard]] const std::string& id() const { return m_identity.id; }
    [[nodiscard]] const std::string& name() const { return m_identity.name; }
    [[nodiscard]] const std::string& base() const { return m_identity.base; }
    [[nodiscard]] const Strings& reshaped() const { return m_identity.reshaped; }
    [[nodiscard]] const Architecture& architecture() const { return m_architecture; }
    [[nodiscard]] const Support& supportIn(const Release& release) const { return m_support[release.index]; }

    /// The blocks of `count` decoder layers from `first` on.
    [[nodiscard]] PerBlock blocks(int first, int count) const {
        PerBlock counts = m_blocksBefore[first + count];
        return counts.add(m_blocksBefore[first], -1);
    }
    [[nodiscard]] const PerBlock& decoderBlocks() const { return m_blocksBefore.back(); }
    /// The blocks of one MTP layer, without its use of the output layer.
    [[nodiscard]] const PerBlock& mtpBlocks() const { return m_mtpBlocks; }
    [[nodiscard]] bool has(Block block) const { return decoderBlocks()[block] > 0; }

    /// Every kind that is in it, whether in the decoder, in an MTP layer or at an end.
    [[nodiscard]] const std::vector<Block>& usedBlocks() const { return m_usedBlocks; }

private:
    [[nodiscard]] bool uses(Block block) const;

    Identity m_identity;
    Architecture m_architecture;
    std::vector<Support> m_support;       ///< by release
    std::vector<PerBlock> m_blocksBefore; ///< each layer, and the end
    PerBlock m_mtpBlocks;
    std::vector<Block> m_usedBlocks;
};

using ModelPtr = std::shared_ptr<const Model>;

} // namespace meshplan
