#pragma once

#include "model/job/python.h"
#include "model/plan/resolved.h"

namespace meshplan {

/// How a target's configuration of the model differs from others'.
struct ModelConfig {
    std::string name;            ///< in train.py
    bool isDeferred = false;     ///< it is built later, so it takes run.Partial for functools.partial
    bool hasPattern = false;     ///< a hybrid's layers are stated apart from their stages
    bool hasRopeScaling = false; ///< for every family, and not only for Llama 4
    bool hasVariants = false;    ///< sinks, alternating windows, latent experts and a shared expert's gate
};

/// An architecture of the user's own, written over the model of a borrowed recipe.
void writeArchitecture(PythonScript& script, const ModelConfig& config, const Resolved& plan);

/// For a model on its own recipe: the load balancing, which some recipes leave off because they are benchmarks.
void writeOwnRecipeBalancing(PythonScript& script, const std::string& config, const Resolved& plan);

} // namespace meshplan
