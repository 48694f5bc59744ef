#pragma once

#include "model/catalog/architecture.h"
#include "model/catalog/release.h"

namespace meshplan {

/// How a model stands to the built-in one whose recipes it takes.
enum class Kinship : std::uint8_t {
    Itself,
    OtherWeights, ///< the same architecture under another hf_id
    Changed,      ///< so it only borrows them, or those of its family if it has no base
};

/// What one release can do with one model.
struct Support {
    std::array<Recipe, taskNames.size()> recipes;
    std::string buildLimit;  ///< what it cannot build, as the end of a sentence; empty if nothing
    std::string importLimit; ///< why its converter cannot import the weights at hf_id; empty if it can
};

Support findSupport(const Release& release, const Architecture& architecture, const std::string& base, Kinship kinship);

/// The families that have a class of model to themselves; empty for a plain transformer.
std::string familyByShape(const Architecture& architecture);

} // namespace meshplan
