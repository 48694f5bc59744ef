#include "model/job/checkpointformat.h"
#include "model/targets/megatron/megatron.h"

namespace meshplan::megatron {
namespace {

/// The driver reads these files' prepared copies.
void writeExamples(FlagList& flags, const Resolved& plan) {
    flags.add("sft");
    flags.addIf(weighsEachToken(plan), "calculate-per-token-loss");
    if (plan.isBenchmark()) {
        flags.add("train-data-path", "squad");
        return;
    }
    const Path folder = plan.givenData.front();
    flags.add("train-data-path", (folder / "training.jsonl").string());
    flags.addIf(LearningSchedule(plan).evalBatches > 0, "valid-data-path", (folder / "validation.jsonl").string());
}

void writeData(FlagList& flags, const Resolved& plan) {
    flags.group("Data");
    if (plan.data.hasExamples) {
        writeExamples(flags, plan);
    } else if (plan.isBenchmark()) {
        flags.add("mock-data");
    } else if (plan.validationData.empty()) {
        flags.add("data-path", plan.givenData);
        copyKeys(flags, plan, {"split"});
    } else {
        flags.add("train-data-path", plan.givenData);
        flags.add("valid-data-path", plan.validationData);
    }
    const bool hasTokenizer = plan.data.tokenizer != Resolved::Data::Tokenizer::None;
    flags.add("tokenizer-type", hasTokenizer ? "HuggingFaceTokenizer" : "NullTokenizer");
    flags.addIf(hasTokenizer, "tokenizer-model", plan.tokenizerName());
    flags.addIf(trustsTokenizerCode(plan), "trust-remote-code");
    flags.add("padded-vocab-size", builtVocabulary(plan));
    copyKeys(flags, plan, {"seq-length"});
    flags.add("max-position-embeddings", plan.seqLen());
    flags.add("no-create-attention-mask-in-dataloader"); // the kernels need none, and it has seq_len squared bytes
}

/// Those of Megatron-Bridge's common recipes.
struct Rates {
    double peak = 0;
    double last = 0;
    int warmupSteps = 0;
};
constexpr Rates pretrainingRates{.peak = 3e-4, .last = 3e-5, .warmupSteps = 500};
constexpr Rates fineTuningRates{.peak = 5e-6, .last = 0, .warmupSteps = 50};

void writeSchedule(FlagList& flags, const Resolved& plan) {
    const Rates usual = plan.task == Task::Pretrain ? pretrainingRates : fineTuningRates;
    const LearningSchedule schedule(plan);
    const double peak = schedule.learningRate.value_or(usual.peak);
    flags.group("Training");
    copyKeys(flags, plan, {"micro-batch-size", "global-batch-size", "train-iters"});
    flags.add("lr", peak);
    flags.add("min-lr", schedule.minLearningRate.value_or(std::min(usual.last, peak / 10)));
    flags.add("lr-warmup-iters", schedule.warmupSteps.value_or(std::min(usual.warmupSteps, plan.steps / 10)));
    for (const Preference& preference : preferences())
        flags.add(preference.flag, plan.task == Task::Pretrain ? preference.ofPretraining : preference.ofFineTuning);
    if (!plan.seeds.empty())
        flags.add("seed", plan.seeds.front());
    flags.add("eval-interval", schedule.evalInterval);
    flags.add("eval-iters", schedule.evalBatches);
}

void writeCheckpoints(FlagList& flags, const Resolved& plan) {
    flags.group("Checkpoints");
    flags.add("ckpt-format", plan.fsdp ? "fsdp_dtensor" : "torch_dist");
    flags.addIf(!plan.isBenchmark() || plan.weights.areLoaded(), "override-opt-param-scheduler");
    if (plan.isBenchmark())
        return;
    copyKeys(flags, plan, {"save-interval"});
    flags.addIf(savesForAnyLayout(plan), "dist-ckpt-optim-fully-reshardable");
}

void writeLogs(FlagList& flags, const Resolved& plan) {
    flags.group("Logs");
    flags.add("log-interval", 1);
    flags.add("log-throughput");
    flags.add("no-one-logger");
    if (!plan.wandbProject.empty()) {
        copyKeys(flags, plan, {"wandb-project"});
        flags.add("wandb-exp-name", plan.wandbName.empty() ? plan.runName() : plan.wandbName);
    }
    if (plan.nsys) {
        flags.add("profile");
        flags.add("profile-step-start", plan.profileStart);
        flags.add("profile-step-end", plan.profileEnd);
    }
    copyKeys(flags, plan, {"record-memory-history"});
    flags.addIf(plan.nsys || plan.memoryProfile, "profile-ranks", 0);
}

} // namespace

void writeRunFlags(FlagList& flags, const Resolved& plan) {
    writeData(flags, plan);
    writeSchedule(flags, plan);
    writeCheckpoints(flags, plan);
    writeLogs(flags, plan);
}

} // namespace meshplan::megatron
