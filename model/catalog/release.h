#pragma once

// The targets and their releases, as resources/targets describes them.

#include "model/base/field.h"
#include "model/catalog/capabilities.h"

#include <array>
#include <deque>
#include <map>

namespace meshplan {

enum class Task : std::uint8_t { Pretrain, Sft, Lora };

inline constexpr std::array<std::string_view, 3> taskNames{"pretrain", "sft", "lora"};

/// What a recipe trains with, unless the plan says otherwise.
struct Hyperparameters {
    double learningRate = 0;
    double minLearningRate = 0;
    int warmupSteps = 0;
    double weightDecay = 0;
    double adamBeta1 = 0;
    double adamBeta2 = 0;
    double adamEps = 0;
    double clipGrad = 0;
};

/// The library function that a job starts from.
struct Recipe {
    std::string module; ///< empty if the release cannot train this model for this task
    std::string function;
    bool borrowed = false; ///< it is another model's, so the job has to state the architecture
    bool muon = false;     ///< it trains with Muon, whose state is always spread over the replicas
    /// The Hugging Face owner whose code the recipe itself runs, and whose tokenizers need theirs.
    std::string trustedOwner;
    Hyperparameters hyperparameters;
    int loraRank = 32;
    int loraAlpha = 32;
    Strings loraTargets{"linear_qkv", "linear_proj", "linear_fc1", "linear_fc2"};
    Json quirks = Json::object(); ///< for the target's own job writer

    [[nodiscard]] bool exists() const { return !module.empty(); }
};

/// The recipes of one model or family.
struct Recipes {
    std::array<Recipe, taskNames.size()> byTask;
    bool familyFillsGaps = false;
};

/// One container release of a target.
struct Release {
    /// What NVIDIA's launchers of this release choose where a plan says nothing.
    struct Defaults {
        int keptCheckpoints = 0;           ///< -1 is all; plans of format 1 follow it
        bool hasBf16FsdpGradients = false; ///< unless its job says otherwise, which those of format 1 did not
        bool expandableSegmentsWithGraphs = false;
        bool alwaysSetsQueues = false;        ///< CUDA_DEVICE_MAX_CONNECTIONS, even without tp or cp
        bool alwaysUnregistersGraphs = false; ///< NCCL_GRAPH_REGISTER=0, even without graphs
        std::string iterationGraphAllocator;  ///< an option of PyTorch's allocator
    };
    /// Variables to export, by occasion.
    struct Environment {
        TextMap kernels;
        TextMap logging;
        TextMap iterationGraph;
        TextMap expertIterationGraph;
    };

    size_t index = 0;    ///< among the releases of all targets
    std::string tag;     ///< YY.MM
    std::string library; ///< "NeMo 2.5", for messages
    std::string core;    ///< "Megatron-Core 0.14"
    std::string image;   ///< without its tag
    Json versions;       ///< by package; a job refuses to run on others

    Capabilities can;
    std::string stashesTokensSince; ///< estimates for releases before this one leave dropless layers ungraphed
    Strings cannotBuild;            ///< the names of limits.cpp
    Strings cannotImport;
    Defaults defaults;
    Environment environment;
    Json quirks = Json::object(); ///< for the target's own job writer

    std::map<std::string, std::string, std::less<>> precisionRecipes; ///< by the plan's name for the precision
    std::map<std::string, Recipes> recipes;                           ///< by catalogue id
    std::map<std::string, Recipes> familyRecipes;                     ///< the one without a name is for all others

    // What the plan's overrides can name, as paths from the root object of train.py.
    std::string rootObject;
    Strings coreObjects;                              ///< those whose attributes have Megatron-Core's names
    std::map<std::string, std::string> attributeKeys; ///< further attributes, with the plan key that takes their value
    std::map<std::string, std::string> attributeOwners; ///< the same, where that key takes other values
    /// Attributes that an override may set in the place of an optimizer's key, with that key.
    std::map<std::string, std::string> learningAttributes;

    /// Whether `name` is this release, or a patch of it.
    [[nodiscard]] bool isNamedBy(std::string_view name) const { return name.starts_with(tag); }
};

/// A library that meshplan writes jobs for.
struct Target {
    std::string id;
    std::string name;
    std::deque<Release> releases;            ///< the oldest first
    const Release* defaultRelease = nullptr; ///< what a plan without a release means, for good

    /// The release of this name; else the latest one before it, or the oldest.
    [[nodiscard]] const Release& nearestRelease(std::string_view release) const;
};

/// The first is what a plan without a target means.
const std::deque<Target>& targets();
/// Throws an InputError if there is none.
const Target& targetNamed(std::string_view id);

} // namespace meshplan
