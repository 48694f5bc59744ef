#pragma once

#include "model/estimate/fixedlayout.h"

namespace meshplan {

/// One real run, and the figure that it gave.
struct Measurement {
    enum class Set : std::uint8_t {
        Tables, ///< NVIDIA's published throughput
        Runs,   ///< throughput from anywhere else
        Memory,
        EngineMemory, ///< of generated jobs, with Transformer Engine on one H100
    };

    Set set = Set::Tables;
    std::string label;
    FixedLayout layout;
    Site site;
    double measured = 0; ///< tokens/s/GPU, or peak allocated GiB of `rank`
    int rank = 0;

    std::string model; ///< its shape, so that Llama 3 and 3.1 are one
    std::string source;
    std::string place;   ///< who owns the cluster
    std::string sweep;   ///< shared by layouts of the same work
    bool isWeak = false; ///< too little is known of it to trust more than its place in its sweep

    [[nodiscard]] const Plan& plan() const { return layout.plan(); }
    [[nodiscard]] bool isOfMemory() const { return set >= Set::Memory; }
    [[nodiscard]] double predict(const Constants& constants) const;
    [[nodiscard]] double stepSeconds() const;
};

std::vector<Measurement> measurements();

} // namespace meshplan
