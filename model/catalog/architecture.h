#pragma once

#include "model/base/table.h"

namespace meshplan {

enum class Activation : std::uint8_t { Silu, Gelu, SquaredRelu, QuickGelu };
enum class Balancing : std::uint8_t { AuxLoss, SequenceAuxLoss, None };
enum class Normalization : std::uint8_t { Rms, Layer };
enum class Positions : std::uint8_t { Rope, Learned, None, Yarn };
enum class RouterPrecision : std::uint8_t { Fp32, Fp64 };
enum class RouterScore : std::uint8_t { Softmax, Sigmoid };
enum class Softmax : std::uint8_t { Vanilla, Learnable };

/// Which layers have experts: every n-th, or those marked 1 in a list.
struct LayerFrequency {
    int every = 1;
    std::vector<int> marks;
};

/// A model's shape, under the names of Megatron's TransformerConfig. A size of 0 is absent. An absent
/// optional value is the family's: see withFamilyValues().
struct Architecture {
    std::string hfId;
    bool hfTokenizerOnly = false; ///< the weights at hfId are not this model's
    std::string hfQuantization;
    std::string family;

    int layers = 0;
    int hidden = 0;
    int ffn = 0;
    int heads = 0;
    int queryGroups = 0;
    int headDim = 0;
    int vocab = 0;
    int vocabMultiple = 128;
    bool fixedVocab = false;
    int seqLength = 4096;
    bool tiedEmbeddings = false;

    bool gated = false;
    Activation activation = Activation::Silu;
    Normalization normalization = Normalization::Rms;
    double normEpsilon = 1e-5;
    bool zeroCenteredGamma = false;
    bool linearBias = false;
    bool qkvBias = false;
    double hiddenDropout = 0;
    double attentionDropout = 0;
    std::optional<double> initStd;

    bool qkNorm = false;
    bool qkL2Norm = false;
    Positions positions = Positions::Rope;
    double rotaryPercent = 1;
    double rotaryBase = 10000;
    double ropeScaling = 0;
    std::optional<int> originalContext;
    std::optional<double> lowFrequencyFactor;
    std::optional<double> highFrequencyFactor;
    std::optional<double> betaFast;
    std::optional<double> betaSlow;
    std::optional<double> mscale;
    std::optional<double> mscaleAllDim;
    std::optional<bool> yarnRounds;
    int attentionChunk = 0;
    int nopeInterval = 0;
    std::vector<int> window;
    int windowSkip = 0;
    Softmax softmax = Softmax::Vanilla;

    bool mla = false;
    int qRank = 0;
    int kvRank = 0;
    int qkDim = 0;
    int ropeDim = 0;
    int vDim = 0;

    int experts = 0;
    int topK = 0;
    int expertFfn = 0;
    int sharedFfn = 0;
    int expertLatent = 0;
    LayerFrequency moeLayers;
    RouterScore routerScore = RouterScore::Softmax;
    int routerGroups = 0;
    int routerGroupTopK = 0;
    double routerScaling = 0;
    std::optional<Balancing> balancing;
    std::optional<double> auxLossCoefficient;
    std::optional<bool> expertBias;
    std::optional<bool> preSoftmax;
    std::optional<RouterPrecision> routerPrecision;
    std::optional<bool> sharedGate;
    bool groupedGemm = true;
    std::string dispatcher;

    int mtpLayers = 0;
    bool mtpRepeated = false;
    std::string mtpPattern;

    bool hybrid = false;
    std::string pattern;
    int mambaState = 128;
    int mambaHeadDim = 64;
    int mambaGroups = 8;
    int mambaHeads = 0;

    int visionLayers = 0;
    int visionHidden = 0;
    int visionFfn = 0;
    int visionHeads = 0;
    int visionPatches = 0;
    bool visionGated = false;
    bool visionFrozen = false;

    [[nodiscard]] bool hasWindow() const { return !window.empty() && window.front() > 0; }
    [[nodiscard]] bool usesYarn() const { return mla || positions == Positions::Yarn; }
    [[nodiscard]] bool usesLlama3Scaling() const { return ropeScaling > 0 && positions == Positions::Rope && !mla; }
    [[nodiscard]] bool hasSharedGate() const { return sharedFfn > 0 && sharedGate.value_or(family == "qwen2_moe"); }
};

const Table<Architecture>& architectureTable();

/// Fills the sizes that follow from others, as Megatron does. Throws an InputError if a needed one is missing.
Architecture completed(Architecture architecture);

/// Gives each absent rotary and router value that applies to this model what its family's published models have.
Architecture withFamilyValues(Architecture architecture);

/// The keys whose values keep weights of the shape `weights` from fitting `model`.
Strings shapeDifferences(const Architecture& model, const Architecture& weights);

} // namespace meshplan
