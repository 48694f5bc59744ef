#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// A plan to start from. Listing one is cheap; plan() builds it.
struct Preset {
    std::string model; ///< its id
    Task task = Task::Pretrain;
    const Target* target = nullptr;
    const Release* release = nullptr;
    std::string gpu;
    int gpus = 0;
    Precision precision = Precision::Bf16;
    std::string variant; ///< empty for the main preset of its kind
    std::string note;
    std::string source;   ///< the user's file; empty for NVIDIA's
    std::string settings; ///< all other keys, as a YAML map

    [[nodiscard]] Plan plan() const;
    [[nodiscard]] std::string label() const;
};

class Presets {
public:
    /// NVIDIA's presets, after the plans and NeMo tables in the user's presets/ folder.
    explicit Presets(const Path& userFolder);

    [[nodiscard]] const std::vector<Preset>& all() const { return m_presets; }
    /// Why any of the user's files or rows were left out.
    [[nodiscard]] const Strings& problems() const { return m_problems; }

    /// The closest to `wanted` among those for its model and task: in target, then GPU, precision, release and GPU
    /// count (the smallest if the plan gives none). Null if there is none.
    [[nodiscard]] const Preset* nearest(const Plan& wanted) const;

private:
    [[nodiscard]] Plan planOfRow(const Json& identity, const Json& sizes) const;
    void addTable(const Path& file, std::vector<Preset>& added);

    std::vector<Preset> m_presets;
    Strings m_problems;
};

const Presets& presets();

/// A preset that stands for `plan`.
Preset presetOf(const Plan& plan, const std::string& source);

} // namespace meshplan
