#pragma once

#include "model/catalog/gpu.h"
#include "model/catalog/model.h"
#include "model/plan/layoutstring.h"
#include "model/plan/modules.h"

namespace meshplan {

enum class Precision : std::uint8_t { Bf16, Fp8Delayed, Fp8Current, Fp8Mx, Fp8Block, Nvfp4 };
enum class CrossEntropy : std::uint8_t { Te, Native, Unfused };
enum class CpComm : std::uint8_t { P2p, AllToAll, AllGather };
enum class Moments : std::uint8_t { Fp32, Bf16 };
enum class Routing : std::uint8_t { Natural, ForcedBalance, TokenDrop };
enum class Dispatcher : std::uint8_t { AllToAll, AllGather, DeepEp, HybridEp };
enum class GraphImpl : std::uint8_t { Local, TransformerEngine };
enum class DataKind : std::uint8_t { Mock, Squad, Own };
enum class Algorithm : std::uint8_t { Adam, Muon };
enum class RateSchedule : std::uint8_t { Cosine, Wsd, Linear, Constant };
enum class Export : std::uint8_t { HuggingFace, Adapter, None };

inline constexpr std::array<std::string_view, 6> precisionNames{"bf16",   "fp8-ds", "fp8-cs",
                                                                "fp8-mx", "fp8-ss", "nvfp4"};

inline constexpr int planFormat = 2;
inline constexpr int maxGpus = 1 << 20;
inline constexpr int maxSteps = 1'000'000'000;
inline constexpr int maxChunks = 8192; ///< pp x vp
inline constexpr int maxChain = 200;
inline constexpr int allCheckpoints = -1;
inline constexpr std::string_view hubScheme = "hf://";

/// One training job, as a plain value. A `given` member is absent while it follows other settings; the function of the
/// same name, or resolve(), gives the value in force. planTable() declares each member's key, limits and meaning.
struct Plan {
    int version = planFormat;
    std::optional<std::string> givenName;
    ModelPtr model;
    Task task = Task::Pretrain;
    const Target* target = &targets().front();
    std::optional<std::string> givenRelease;

    GpuPtr gpu;
    std::optional<int> givenGpus;
    std::optional<int> givenGpusPerNode;
    Precision precision = Precision::Bf16;

    int tp = 1;
    int pp = 1;
    int cp = 1;
    int vp = 1;
    int ep = 1;
    std::optional<int> givenEtp;

    std::optional<int> givenSeqLen;
    int microBatch = 1;
    std::optional<int> givenGlobalBatch;
    std::optional<int> givenSteps;
    std::optional<double> tokenBudget;
    bool budgetSetsSteps = true;
    std::optional<double> epochs;

    LayoutString layout;
    bool embeddingInSplit = false;
    bool lossInSplit = false;
    std::optional<int> firstStageLayers;
    std::optional<int> lastStageLayers;

    int recomputeLayers = 0;
    ModuleSet recomputeModules;
    int offloadLayers = 0;
    bool fsdp = false;
    bool fsdpDoubleBuffer = false;
    bool fsdpKeepTranspose = false;
    bool distributedOptimizer = true;
    bool gradReduceInFp32 = true;
    bool precisionAwareOptimizer = false;
    Moments adamMoments = Moments::Fp32;
    std::optional<bool> givenQuantizedWeights;
    bool fp8ActivationInput = false;
    std::optional<bool> givenExpandableSegments;

    std::optional<bool> givenSequenceParallel;
    bool tpCommOverlap = false;
    bool overlapGradReduce = true;
    bool tpPpDpMapping = false;
    CpComm cpComm = CpComm::P2p;
    int wgradDeferralLimit = 0;
    bool userBuffers = false;
    bool sharp = false;
    std::string ncclConfig;

    bool cudaGraphs = false;
    ModuleSet graphScope;
    std::optional<GraphImpl> givenGraphImpl;
    CrossEntropy crossEntropy = CrossEntropy::Te;
    std::optional<bool> givenGradientFusion;

    Routing routing = Routing::Natural;
    Dispatcher dispatcher = Dispatcher::AllToAll;
    bool a2aOverlap = false;
    bool permuteFusion = true;

    std::optional<int> givenLoraRank;
    std::optional<int> givenLoraAlpha;
    std::optional<ModuleSet> givenLoraTargets;

    Strings givenData;
    Strings validationData;
    std::string dataSplit = "990,8,2";
    std::string indexDir;
    std::optional<std::string> givenTokenizer;
    std::optional<bool> givenPackedSequences;

    std::optional<double> learningRate;
    std::optional<double> minLearningRate;
    std::optional<int> warmupSteps;
    std::optional<RateSchedule> givenSchedule;
    std::optional<int> wsdDecaySteps;
    std::optional<Algorithm> givenOptimizer;
    std::optional<double> weightDecay;
    std::optional<double> adamBeta1;
    std::optional<double> adamBeta2;
    std::optional<double> adamEps;
    std::optional<double> clipGrad;
    Strings seeds;
    std::optional<int> evalInterval;
    std::optional<int> evalBatches;
    std::optional<double> targetLoss;
    bool mlperf = false;
    std::optional<double> stepTimeLimit;

    std::string checkpointDir;
    std::optional<int> givenCheckpointInterval;
    int keepCheckpoints = 2;
    std::optional<Export> givenExport;
    std::string initialCheckpoint;
    bool initialWeightsOnly = false;
    int startStep = 0;
    std::optional<int> givenChain;
    std::optional<int> stepsPerJob;
    std::optional<int> retries; ///< absent: for as long as the run gets further
    Strings afterJobs;
    std::string tag;

    bool tensorboard = false;
    std::string wandbProject;
    std::string wandbName;
    bool nsys = false;
    int profileStart = 5;
    int profileEnd = 6;
    bool memoryProfile = false;
    TextMap overrides;
    Strings unsettled;

    [[nodiscard]] const Architecture& architecture() const { return model->architecture(); }
    /// The release whose rules hold: the plan's own, or the nearest to it that meshplan knows.
    [[nodiscard]] const Release& knownRelease() const {
        return givenRelease ? target->nearestRelease(*givenRelease) : *target->defaultRelease;
    }
    [[nodiscard]] const Capabilities& can() const { return knownRelease().can; }
    [[nodiscard]] const Support& support() const { return model->supportIn(knownRelease()); }
    [[nodiscard]] const Recipe& recipe() const { return support().recipes[size_t(task)]; }

    [[nodiscard]] std::string name() const;
    /// With the tag, as the logs and the history have it.
    [[nodiscard]] std::string runName() const { return tag.empty() ? name() : name() + "-" + tag; }
    [[nodiscard]] std::string release() const { return givenRelease.value_or(target->defaultRelease->tag); }
    [[nodiscard]] bool hasKnownRelease() const { return knownRelease().isNamedBy(release()); }
    [[nodiscard]] int gpusPerNode() const { return givenGpusPerNode.value_or(gpu->gpusPerNode); }
    [[nodiscard]] int gpus() const { return givenGpus.value_or(gpusPerNode()); }
    [[nodiscard]] int etp() const { return givenEtp.value_or(tp); }
    [[nodiscard]] int seqLen() const { return givenSeqLen.value_or(architecture().seqLength); }
    [[nodiscard]] long long globalBatch() const {
        return givenGlobalBatch ? *givenGlobalBatch : 1LL * microBatch * dp();
    }
    [[nodiscard]] bool sequenceParallel() const { return tp > 1 && givenSequenceParallel.value_or(true); }
    [[nodiscard]] bool gradientFusion() const { return givenGradientFusion.value_or(!fsdp); }
    [[nodiscard]] int loraRank() const { return givenLoraRank.value_or(recipe().loraRank); }
    [[nodiscard]] int loraAlpha() const { return givenLoraAlpha.value_or(recipe().loraAlpha); }
    [[nodiscard]] Strings loraTargets() const {
        return givenLoraTargets ? givenLoraTargets->names() : recipe().loraTargets;
    }
    [[nodiscard]] DataKind dataKind() const;
    /// The value in force of the key `data`.
    [[nodiscard]] Json dataValue() const;

    /// The steps that use up the token budget; nothing if the plan has none.
    [[nodiscard]] std::optional<double> stepsForBudget() const;
    /// Whether the epochs alone set the length, which the job then learns by counting the data.
    [[nodiscard]] bool countsSteps() const {
        return epochs && !isBenchmark() && !givenSteps && !(tokenBudget && budgetSetsSteps);
    }
    /// The last step. Where the job has to count them, it is as late as it can be.
    [[nodiscard]] int steps() const;
    /// The repository that initial_checkpoint names; empty if it names none.
    [[nodiscard]] std::string initialRepository() const {
        return initialCheckpoint.starts_with(hubScheme) ? initialCheckpoint.substr(hubScheme.size()) : "";
    }
    /// The Hugging Face repository or folder that the model's config and tokenizer come from; empty if there is none.
    [[nodiscard]] std::string hubName() const {
        return initialCheckpoint.starts_with(hubScheme) ? initialRepository() : architecture().hfId;
    }
    [[nodiscard]] bool fineTunesText() const { return task != Task::Pretrain && architecture().visionLayers == 0; }

    [[nodiscard]] bool isFp8() const { return precision != Precision::Bf16 && precision != Precision::Nvfp4; }
    [[nodiscard]] bool hasPerTensorScales() const {
        return precision == Precision::Fp8Delayed || precision == Precision::Fp8Current;
    }
    /// DeepEP and HybridEP sort and send tokens in one kernel.
    [[nodiscard]] bool hasFusedDispatcher() const {
        return dispatcher == Dispatcher::DeepEp || dispatcher == Dispatcher::HybridEp;
    }
    /// Experts that keep every token change shape from step to step.
    [[nodiscard]] bool hasDroplessExperts() const { return model->has(Block::Moe) && routing != Routing::TokenDrop; }
    /// On mock or SQuAD data a job takes a benchmark's shortcuts and saves nothing.
    [[nodiscard]] bool isBenchmark() const { return dataKind() != DataKind::Own; }
    /// A token budget asks what real training takes, whatever the data.
    [[nodiscard]] bool standsForTraining() const { return !isBenchmark() || tokenBudget; }
    [[nodiscard]] bool canRecomputeLayers() const { return !architecture().hybrid || can().recomputeHybridLayers; }
    /// Those of the model's MTP layers that the job trains.
    [[nodiscard]] int mtpLayers() const {
        return task == Task::Pretrain || can().fineTuneMtpLayers ? architecture().mtpLayers : 0;
    }
    [[nodiscard]] int mostStages() const { return fsdp ? 1 : maxChunks; }
    [[nodiscard]] bool isUneven() const { return firstStageLayers || lastStageLayers; }

    [[nodiscard]] long long modelParallel() const { return 1LL * tp * pp * cp; }
    [[nodiscard]] long long expertParallel() const { return 1LL * etp() * ep * pp; }
    /// These three are rounded, and at least 1, where the sizes do not divide.
    [[nodiscard]] int dp() const { return std::max(1, int(gpus() / modelParallel())); }
    [[nodiscard]] int expertDp() const { return std::max(1, int(gpus() / expertParallel())); }
    [[nodiscard]] int microbatches() const {
        const long long each = 1LL * microBatch * dp();
        return int((globalBatch() + each - 1) / each);
    }
    /// Every node runs the same number of ranks: the most that fit and divide the GPU count.
    [[nodiscard]] int ranksPerNode() const;
    [[nodiscard]] int nodes() const { return gpus() / ranksPerNode(); }
};

} // namespace meshplan
