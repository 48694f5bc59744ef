#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// The layers of one virtual stage.
struct Chunk {
    int first = 0;
    int layers = 0;
    int mtp = 0;
    PerBlock run; ///< every block that a microbatch passes through here
};

/// One pipeline rank's share of the model.
struct StageContents {
    PerBlock held; ///< the blocks whose weights it holds
    PerBlock run;  ///< the sum over its chunks
    int deepestChunk = 0;
    bool uniform = true;       ///< all its chunks hold the same kinds of block
    bool likePrevious = false; ///< chunk for chunk, it equals the rank before
};

/// Which layers sit where. Depends only on the model, pp, vp and the split settings, so a search reuses it.
class Split {
public:
    /// False if the plan's settings do not give each layer one place. Reuses its storage.
    bool assign(const Plan& plan);

    [[nodiscard]] int pp() const { return int(m_stages.size()); }
    [[nodiscard]] int vp() const { return int(m_chunks.size() / m_stages.size()); }
    [[nodiscard]] const Chunk& chunk(int rank, int index) const {
        return m_chunks[size_t(index) * m_stages.size() + rank];
    }
    /// In the order of the model.
    [[nodiscard]] const std::vector<Chunk>& chunks() const { return m_chunks; }
    [[nodiscard]] const StageContents& stage(int rank) const { return m_stages[rank]; }

    /// As Megatron's layout string.
    [[nodiscard]] std::string text() const;

private:
    bool countExplicit(const Plan& plan);
    bool countUneven(const Plan& plan);
    bool countEven(const Plan& plan);
    void countBalanced(const Plan& plan);
    void fill(const Plan& plan);

    std::vector<Chunk> m_chunks;
    std::vector<StageContents> m_stages;
};

/// "layers 0-3, embedding" and the like.
std::string describeChunk(const Chunk& chunk);

} // namespace meshplan
