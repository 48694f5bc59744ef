// The flags about data, schedule and checkpoints that are more than one key's value.
#include "model/plan/blend.h"
#include "model/plan/fields.h"
#include "model/targets/megatron/reading.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan::megatron {
namespace {

/// A relative path starts from wherever the script was run.
void setPaths(Reading& reading, std::string_view key, const Strings& items, Weight weight = Weight::Training) {
    const auto isRelative = [](const std::string& item) { return !item.starts_with('/') && !toNumber<double>(item); };
    if (const auto relative = std::ranges::find_if(items, isRelative); relative != items.end())
        reading.leaveOpen(key, fmt::format("{} is relative to a folder that the file does not name.", *relative),
                          weight);
    else if (!items.empty())
        reading.set(key, items.size() == 1 ? Json(items.front()) : Json(items));
}

/// Only the flags of meshplan's own jobs name data that a plan can take.
void readExamples(Reading& reading) {
    reading.set("task", "sft");
    const Strings given = reading.takeAll("train-data-path", "data");
    const Path file = given.size() == 1 ? given.front() : "";
    for (const char* flag : {"mock-data", "data-path", "valid-data-path"})
        reading.takeSwitch(flag);
    const bool readsChats = plainText(reading.valuesOf("tokenizer-type")) == "SFTTokenizer";
    if (readsChats)
        reading.refuse("--sft", "SFTTokenizer formats chats in its own way, and a plan takes the model's template.");
    else if (file.filename() == "training.jsonl")
        setPaths(reading, "data", {file.parent_path().string()});
    else if (isFileOfRecords(file.string()))
        setPaths(reading, "data", {file.string()});
    else if (file != "squad")
        reading.refuse("--sft", "A plan's examples are in one file, or in a folder with training.jsonl.");
}

void readData(Reading& reading) {
    if (reading.takeSwitch("sft"))
        return readExamples(reading);
    if (reading.takeSwitch("mock-data"))
        return;
    const bool hasSplit = reading.has("data-path");
    if (!hasSplit && !reading.has("train-data-path"))
        reading.leaveOpen("data", "The file names neither --data-path nor --mock-data.");
    const std::string flag = hasSplit ? "data-path" : "train-data-path";
    const Strings given = reading.takeAll(flag, "data");
    const bool isOneQuotedBlend = given.size() == 1 && given.front().contains(" /");
    setPaths(reading, "data", isOneQuotedBlend ? words(given.front(), " \n") : given);
    setPaths(reading, "validation_data", reading.takeAll("valid-data-path", "validation_data"));
    if (!hasSplit && !given.empty() && reading.plan.validationData.empty())
        reading.set("data_split", "1,0,0");
}

void readTokenizer(Reading& reading) {
    const std::string name = plainText(reading.valuesOf("tokenizer-type"));
    reading.set("tokenizer", "none"); // the overrides carry other kinds
    const bool isOfHuggingFace = name == "HuggingFaceTokenizer" || name == "SFTTokenizer";
    if (isOfHuggingFace || name == "NullTokenizer")
        reading.takeSwitch("tokenizer-type");
    if (name == "NullTokenizer")
        reading.takeSwitch("tokenizer-model");
    if (!isOfHuggingFace)
        return;
    if (const std::string tokenizer = reading.take("tokenizer-model", "tokenizer"); !tokenizer.empty())
        reading.set("tokenizer", tokenizer);
}

/// What no key can say is left for the overrides, or to be refused.
void readOptimizer(Reading& reading) {
    const std::string style = lowered(plainText(reading.valuesOf("lr-decay-style")));
    if (!reading.has("lr-decay-style")) {
        reading.set("lr_schedule", "linear"); // Megatron's default
    } else if (std::ranges::contains(planTable().at("lr_schedule").choices, style)) {
        reading.takeSwitch("lr-decay-style");
        reading.set("lr_schedule", style);
    }
    if (matches(plainText(reading.valuesOf("optimizer")), R"(\A(dist_)?muon\z)")) {
        reading.takeSwitch("optimizer");
        reading.set("optimizer", "muon");
    }
}

/// Megatron counts either steps or samples.
void readSchedule(Reading& reading) {
    Plan& plan = reading.plan;
    const auto stepsOf = [&](const char* flag, std::string_view key) -> std::optional<double> {
        const std::optional<double> samples = reading.takeNumber(flag, key);
        return samples ? std::optional(std::floor(*samples / double(plan.globalBatch()))) : samples;
    };
    const bool isBatchOpen = reading.isOpen("global_batch") || (!plan.givenGlobalBatch && reading.isOpen("gpus"));
    if (isBatchOpen && reading.has("train-samples"))
        reading.leaveOpen("steps", "The schedule is in samples, so its steps depend on the global batch.");
    if (const auto steps = stepsOf("train-samples", "steps"))
        reading.set("steps", *steps);
    if (const auto steps = stepsOf("lr-warmup-samples", "warmup_steps"))
        reading.set("warmup_steps", *steps);
    std::optional<double> wsdSteps = stepsOf("lr-wsd-decay-samples", "wsd_decay_steps");
    if (!wsdSteps)
        wsdSteps = reading.takeNumber("lr-wsd-decay-iters", "wsd_decay_steps");
    if (wsdSteps && plan.givenSchedule == RateSchedule::Wsd)
        reading.set("wsd_decay_steps", *wsdSteps);
    std::optional<double> decaySteps = stepsOf("lr-decay-samples", "overrides");
    if (!decaySteps)
        decaySteps = reading.takeNumber("lr-decay-iters", "overrides");
    if (decaySteps && decaySteps != plan.steps())
        plan.overrides.emplace_back("lr_decay_iters", std::llround(*decaySteps));
    if (const auto share = reading.takeNumber("lr-warmup-fraction", "warmup_steps"))
        reading.set("warmup_steps", std::round(*share * decaySteps.value_or(plan.steps())));
    if (const std::string seed = reading.take("seed", "seeds"); !seed.empty())
        reading.set("seeds", seed);
}

void readCheckpoints(Reading& reading) {
    const bool resumes =
        reading.has("save") && reading.has("load") && reading.untaken().at("save") == reading.untaken().at("load");
    const bool takesWeightsOnly = reading.takeSwitch("finetune") || reading.has("pretrained-checkpoint");
    setPaths(reading, "checkpoint_dir", reading.takeAll("save", "checkpoint_dir", Weight::Estimate), Weight::Estimate);
    if (resumes)
        reading.takeSwitch("load");
    const std::string start = reading.has("pretrained-checkpoint") ? "pretrained-checkpoint" : "load";
    if (!reading.has(start) && !takesWeightsOnly)
        return;
    if (!reading.has(start))
        reading.refuse("--finetune", "It starts again from step 0 in the folder that it saves to.");
    setPaths(reading, "initial_checkpoint", reading.takeAll(start, "initial_checkpoint"));
    reading.set("initial_weights_only", takesWeightsOnly);
    if (takesWeightsOnly) {
        reading.takeSwitch("no-load-optim");
        reading.takeSwitch("no-load-rng");
    }
}

} // namespace

void readRun(Reading& reading) {
    readData(reading);
    readTokenizer(reading);
    readOptimizer(reading);
    readSchedule(reading);
    readCheckpoints(reading);
    if (reading.has("tensorboard-dir"))
        reading.set("tensorboard", true);
    const std::optional<double> positions = reading.takeNumber("max-position-embeddings", "seq_len");
    if (positions && positions != reading.plan.seqLen() && reading.plan.architecture().positions == Positions::Learned)
        reading.plan.overrides.emplace_back("max_position_embeddings", std::llround(*positions));
}

} // namespace meshplan::megatron
