#pragma once

#include "model/catalog/blocks.h"

#include <memory>

namespace meshplan {

enum class Task : std::uint8_t { Pretrain, Sft, Lora };
enum class Target : std::uint8_t { Nemo2, Bridge };

inline constexpr std::array<std::string_view, 3> taskNames{"pretrain", "sft", "lora"};
inline constexpr std::array<std::string_view, 2> targetNames{"nemo2", "bridge"};

/// The library function that a job starts from.
struct Recipe {
    std::string module; ///< empty if the target cannot train this model for this task
    std::string function;
    bool performanceMode = false; ///< NeMo's function takes performance_mode=True
    bool borrowed = false;        ///< it is another model's, so the job has to state the architecture
    bool muon = false;            ///< it trains with Muon, whose state is always spread over the replicas
    /// The Hugging Face owner whose code the recipe itself runs, and whose tokenizers need theirs.
    std::string trustedOwner;
    int loraRank = 32;
    int loraAlpha = 32;
    Strings loraTargets{"linear_qkv", "linear_proj", "linear_fc1", "linear_fc2"};
};

using Recipes = std::array<std::array<Recipe, taskNames.size()>, targetNames.size()>;

/// An architecture with what follows from it. Immutable, and shared between plans.
class Model {
public:
    struct Identity {
        std::string id;   ///< in the catalogue; empty for an architecture that a plan spells out
        std::string name; ///< for people
        std::string base; ///< the built-in model that it is, or starts from
        Strings reshaped; ///< keys in which it differs from the built-in model whose weights its hf_id names
    };

    Model(Identity identity, const Architecture& architecture, Recipes recipes);

    [[nodiscard]] const std::string& id() const { return m_identity.id; }
    [[nodiscard]] const std::string& name() const { return m_identity.name; }
    [[nodiscard]] const std::string& base() const { return m_identity.base; }
    [[nodiscard]] const Strings& reshaped() const { return m_identity.reshaped; }
    [[nodiscard]] const Architecture& architecture() const { return m_architecture; }
    [[nodiscard]] const Recipes& recipes() const { return m_recipes; }
    [[nodiscard]] const Recipe& recipe(Target target, Task task) const {
        return m_recipes[size_t(target)][size_t(task)];
    }

    /// What the target cannot build of this model, as the end of a sentence; empty if nothing.
    [[nodiscard]] const std::string& buildLimit(Target target) const { return m_buildLimits[size_t(target)]; }
    /// Why the target's converter cannot import the weights at hf_id; empty if it can.
    [[nodiscard]] const std::string& importLimit(Target target) const { return m_importLimits[size_t(target)]; }

    /// The blocks of `count` decoder layers from `first` on.
    [[nodiscard]] PerBlock blocks(int first, int count) const {
        PerBlock counts = m_blocksBefore[first + count];
        return counts.add(m_blocksBefore[first], -1);
    }
    [[nodiscard]] const PerBlock& decoderBlocks() const { return m_blocksBefore.back(); }
    /// The blocks of one MTP layer, without its use of the output layer.
    [[nodiscard]] const PerBlock& mtpBlocks() const { return m_mtpBlocks; }
    [[nodiscard]] bool has(Block block) const { return decoderBlocks()[block] > 0; }

    /// Of the language model: unpadded vocabulary, no MTP layer, no vision tower.
    [[nodiscard]] double parameters() const;

private:
    Identity m_identity;
    Architecture m_architecture;
    Recipes m_recipes;
    std::array<std::string, targetNames.size()> m_buildLimits;
    std::array<std::string, targetNames.size()> m_importLimits;
    std::vector<PerBlock> m_blocksBefore;
    PerBlock m_mtpBlocks;
};

using ModelPtr = std::shared_ptr<const Model>;

} // namespace meshplan
