#pragma once

#include "model/catalog/architecture.h"
#include "model/catalog/release.h"

namespace meshplan {

/// The first thing in the architecture that the target cannot build, named by its keys; empty if there is none.
std::string findBuildLimit(const Architecture& architecture, const Release& release);

/// Why the target's converter would fail on the weights at hf_id, or convert them wrongly; empty if it would not.
std::string findImportLimit(const Architecture& architecture, const Release& release);

/// DeepSeek norms only the compressed queries, whereas Megatron-Core from 0.19 on also norms uncompressed ones.
bool lacksQueryNorm(const Architecture& architecture);

} // namespace meshplan
