#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// A plan with what its job really does. The rules, the estimate and the job all read this, and the settings that it
/// settles are hidden from them, so they cannot decide differently.
///
/// Nothing here depends on pp, vp, the split or what is recomputed, so a search changes those in place. After any other
/// change it has to call settle().
class Resolved : public Plan {
public:
    struct Optimizer {
        enum class Algorithm : std::uint8_t { Adam, Muon };

        Algorithm algorithm = Algorithm::Adam;
        bool isSharded = false;     ///< over the replicas, in any way
        bool isDistributed = false; ///< by Megatron's distributed optimizer, which Muon does without
        bool isPrecisionAware = false;
        bool hasBf16Moments = false;
        int gradientBytes = 4; ///< these three are for each parameter
        int masterWeightBytes = 4;
        int momentBytes = 8;
    };

    struct Graphs {
        enum class Extent : std::uint8_t { None, Layers, Iteration };

        Extent extent = Extent::None;
        GraphImpl impl = GraphImpl::Local;
        ModuleSet scope;               ///< the parts of each layer; empty is all of it
        bool skipsExperts = false;     ///< whole layers were asked for, but dropless experts fit in no graph
        bool stashesTokens = false;    ///< each rank has fixed room for its tokens, and a stash for what is kept
        bool holdsEveryKernel = false; ///< so the CPU launches nothing

        [[nodiscard]] bool areOn() const { return extent != Extent::None; }
        [[nodiscard]] bool spanIteration() const { return extent == Extent::Iteration; }
        [[nodiscard]] bool hold(Module part) const;
    };

    struct Weights {
        enum class Source : std::uint8_t { Random, Import, Checkpoint };

        Source source = Source::Random;
        bool takesTrainingState = false; ///< the checkpoint's optimizer and step too
        bool areQuantized = false;
        bool canResumeQuantized = true;

        [[nodiscard]] bool areImported() const { return source == Source::Import; }
        [[nodiscard]] bool areLoaded() const { return source != Source::Random; }
    };

    struct Data {
        enum class Tokenizer : std::uint8_t { None, OfModel, Named };

        DataKind kind = DataKind::Mock;
        bool isPrepared = false;  ///< by a step that packs examples or builds the sample index
        bool hasExamples = false; ///< fine-tuning text, whose lengths vary
        bool isPacked = false;
        bool packsByDefault = false; ///< at a micro batch of 1
        Tokenizer tokenizer = Tokenizer::None;
    };

    /// Which traffic runs behind other work.
    struct Overlap {
        bool tensor = false;
        bool gradients = false;
        bool weightGather = false;
        bool gathersThroughGradientBuffer = false; ///< which rules that overlap out
        bool dispatch = false;
        bool delaysExpertGradients = false;
    };

    explicit Resolved(Plan plan);
    void settle();

    /// The plan as it was written, for rules that refuse or report what it asks for.
    [[nodiscard]] const Plan& asked() const { return *this; }

    /// The Hugging Face name or folder; "none" if there is no tokenizer.
    [[nodiscard]] std::string tokenizerName() const;
    [[nodiscard]] int deferredOutputGradients() const { return pp > 1 ? wgradDeferralLimit : 0; }

    Optimizer optimizer;
    Graphs graphs;
    Weights weights;
    Data data;
    Overlap overlap;
    bool expandableSegments = false;

private:
    void settleData();
    void settleWeights();
    void settleOptimizer();
    void settleGraphs();
    void settleOverlap();

    using Plan::a2aOverlap, Plan::overlapGradReduce, Plan::tpCommOverlap, Plan::wgradDeferralLimit;
    using Plan::adamMoments, Plan::distributedOptimizer, Plan::precisionAwareOptimizer;
    using Plan::cudaGraphs, Plan::givenExpandableSegments, Plan::givenGraphImpl, Plan::graphScope;
    using Plan::givenPackedSequences, Plan::givenQuantizedWeights, Plan::givenTokenizer, Plan::initialWeightsOnly;
};

inline Resolved resolve(Plan plan) {
    return Resolved(std::move(plan));
}

} // namespace meshplan
