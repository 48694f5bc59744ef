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
        Export exportedAs = Export::None;
        bool areQuantized = false;
        bool canResumeQuantized = true;

        /// A checkpoint may also turn out to be a Hugging Face folder, which only the cluster can tell.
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

    /// What `auto` comes to. It takes an estimate and a cluster, so it is resolveOn() that fills this.
    struct Pace {
        int jobs = 1;
        int saveInterval = 1;
        double hangSeconds = 0;      ///< without a step, after which the watchdog ends an attempt
        double firstStepSeconds = 0; ///< the same, before the first
        double saveSeconds = 0;
        double mostSeconds = 0; ///< that the run may hold its GPUs for; 0 if it does not renew itself
        double mostSecondsPerCountedStep = 0;
    };

    explicit Resolved(Plan plan);
    void settle();

    /// The plan as it was written, for rules that refuse or report what it asks for.
    [[nodiscard]] const Plan& asked() const { return *this; }

    /// The Hugging Face name or folder; "none" if there is no tokenizer.
    [[nodiscard]] std::string tokenizerName() const;
    /// Why the checkpoints cannot become a Hugging Face model, as the end of a sentence; empty if they can.
    [[nodiscard]] std::string_view exportObstacle() const;
    [[nodiscard]] int deferredOutputGradients() const { return pp > 1 ? wgradDeferralLimit : 0; }

    Optimizer optimizer;
    Graphs graphs;
    Weights weights;
    Data data;
    Overlap overlap;
    Pace pace;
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
