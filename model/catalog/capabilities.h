#pragma once

#include "model/base/json.h"

namespace meshplan {

/// What one release's libraries can do, where releases differ. Each name follows the word "can".
struct Capabilities {
    // Layouts.
    bool copyQueryGroups = false;    ///< tp may be a multiple of the query groups
    bool splitHybridsFreely = false; ///< into unequal or interleaved stages
    bool leaveMiddleStagesEmpty = false;
    bool placeMtpAlone = false; ///< in a chunk that has no decoder layer
    bool recomputeHybridLayers = false;
    bool splitPackedSequences = false; ///< over a context group

    // Models, data and logs.
    bool trainWithoutRecipe = false; ///< any text model, from flags that the plan's overrides add to
    bool buildExpertBiases = false;
    bool fineTuneMtpLayers = false;   ///< otherwise fine-tuning leaves them out
    bool fineTuneOnMockData = false;  ///< which then starts from random weights
    bool importVisionWeights = false; ///< otherwise such a benchmark starts from random weights
    bool importWithoutFamily = false; ///< otherwise the importer is chosen by model class
    bool logMlperf = false;
    bool exportWeights = false;  ///< to Hugging Face's format
    bool chooseSchedule = false; ///< otherwise the learning rate follows a cosine
    bool trainWithMuon = false;
    bool readChats = false;

    // Precision.
    bool trainInNvfp4 = false;
    bool runBlockFp8OnBlackwell = false;
    bool overlapMxfp8Gather = false; ///< otherwise MXFP8 weights travel through the gradient buffer

    // CUDA graphs.
    bool graphPartsOfLayers = false; ///< with Transformer Engine; otherwise Megatron records whole layers
    bool graphWithRecompute = false; ///< of modules; in a graph of the whole iteration also of layers, and offloading
    bool graphWithFsdp = false;      ///< the whole iteration
    bool graphPackedAttention = false;
    bool graphValidation = false; ///< in a graph of the whole iteration
    bool stashTokens = false;     ///< which gives dropless HybridEP layers the fixed shapes that a graph needs

    // Optimizer and FSDP.
    bool quantizeReplicatedWeights = false; ///< without the distributed optimizer, in a benchmark
    bool gatherInOptimizerStep = false;
    bool reshardAnyOptimizerState = false;   ///< on loading, whatever its size and precision
    bool registerExpandableSegments = false; ///< as NCCL user buffers
    bool placeStagesFirstUnderFsdp = false;
    bool runPrecisionAwareUnderFsdp = false;
    bool checkpointUnderFsdp = false; ///< save, and load again
    bool averageInFsdpCollective = false;
    bool chooseFsdpGradientType = false; ///< by a setting of its own, without which they are BF16
    bool updateBf16MomentsInPlace = false;

    // Experts.
    bool runHybridEp = false;
    bool runDeepEpInRacks = false;
    bool dropTokensWithAllGather = false;
    bool overlapDispatch = false;
};

/// From the map in a release's file, which has to state every one.
Capabilities readCapabilities(const Json& stated);

} // namespace meshplan
