#include "model/job/checkpointformat.h"
#include "model/plan/blend.h"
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
    const Path data = plan.givenData.front();
    const bool isFile = isFileOfRecords(data.string());
    flags.add("train-data-path", (isFile ? data : data / "training.jsonl").string());
    flags.addIf(Learning(plan).evalBatches > 0, "valid-data-path",
                (isFile ? data : data / "validation.jsonl").string());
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

/// Where the job counts its steps, train.py adds these.
void writeLength(FlagList& flags, const Learning& learning) {
    flags.add("train-iters", learning.horizon);
    flags.add("lr-warmup-iters", learning.warmupSteps);
    flags.addIf(learning.schedule == RateSchedule::Wsd, "lr-wsd-decay-iters", learning.wsdDecaySteps);
    flags.add("eval-interval", learning.evalInterval);
}

void writeSchedule(FlagList& flags, const Resolved& plan) {
    const Learning learning(plan);
    flags.group("Training");
    copyKeys(flags, plan, {"micro-batch-size", "global-batch-size"});
    if (!plan.countsSteps())
        writeLength(flags, learning);
    flags.add("eval-iters", learning.evalBatches);
    copyKeys(flags, plan, {"lr", "min-lr"});
    flags.add("lr-decay-style", decayStyle(learning.schedule));
    flags.addIf(learning.schedule == RateSchedule::Wsd, "lr-wsd-decay-style", "linear");
    flags.addIf(plan.optimizer.algorithm == Algorithm::Muon, "optimizer", "dist_muon");
    copyKeys(flags, plan, {"weight-decay", "clip-grad", "adam-beta1", "adam-beta2", "adam-eps"});
    if (!plan.seeds.empty())
        flags.add("seed", plan.seeds.front());
}

void writeCheckpoints(FlagList& flags, const Resolved& plan) {
    flags.group("Checkpoints");
    flags.add("ckpt-format", plan.fsdp ? "fsdp_dtensor" : "torch_dist");
    flags.addIf(!plan.isBenchmark() || plan.weights.areLoaded(), "override-opt-param-scheduler");
    if (plan.isBenchmark())
        return;
    flags.add("save-interval", plan.pace.saveInterval);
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
