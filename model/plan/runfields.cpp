#include "model/plan/runfields.h"

#include "model/plan/learning.h"
#include "model/plan/learningfields.h"
#include "model/plan/resolved.h"

#include <QRegularExpression>

namespace meshplan {
namespace {

using P = Plan;

constexpr std::array<std::string_view, 3> exportNames{"hf", "adapter", "none"};

/// A line that starts with a weight may hold a whole blend, as Megatron's --data-path does.
Json blendEntries(const Json& raw) {
    static const QString weight = R"((?:\d*\.)?\d+(?:[eE]-?\d+)?)";
    static const QRegularExpression startsBlend(R"(\A\s*)" + weight + R"([\s,]+[/~$])");
    static const QRegularExpression gap(R"([\s,]++(?=[/~$]|)" + weight + R"([\s,]+[/~$]))");
    Json entries = Json::array();
    const Json items = raw.is_array() ? raw : Json::array({raw});
    for (const Json& item : items) {
        const QString line = QString::fromStdString(plainText(item));
        if (!item.is_string() || !line.contains(startsBlend)) {
            entries.push_back(item);
            continue;
        }
        for (const QString& entry : line.trimmed().split(gap))
            entries.push_back(entry.toStdString());
    }
    return entries;
}

Json splitShares(const Json& raw) {
    const std::string text = plainText(raw);
    if (!matches(text, R"(\A[\[\s]*\d+([\s,]+\d+){2}[\s\]]*\z)"))
        return raw;
    return replaced(plainText(words(text, "[], \t")), " ", "");
}

Json tokenizerWord(const Json& raw) {
    return matches(plainText(raw), R"((?i)\A(none|model)\z)") ? Json(lowered(plainText(raw))) : raw;
}

Json tokenizerInForce(const Plan& plan) {
    const bool isNone = resolve(plan).data.tokenizer == Resolved::Data::Tokenizer::None;
    return plan.givenTokenizer.value_or(isNone ? "none" : "model");
}

Json packingInForce(const Plan& plan) {
    return resolve(plan).data.isPacked;
}

Json evalIntervalInForce(const Plan& plan) {
    return plan.isBenchmark() && !plan.evalInterval
               ? Json()
               : Json(plan.evalInterval.value_or(int(Learning(plan).evalInterval)));
}

Json exportInForce(const Plan& plan) {
    return exportNames[size_t(plan.givenExport.value_or(resolve(plan).weights.exportedAs))];
}

Field dataField() {
    Field data =
        field("data", &P::givenData, "Data",
              "mock or squad make a benchmark, which saves nothing. To pre-train: files or folders of raw text, or "
              ".bin/.idx prefixes, each after an optional weight. To fine-tune: a file of chats or of prompts and "
              "answers, or a folder with training.jsonl.")
            .as(Disturbs::Training)
            .as(Role::Files)
            .oneOf({"mock", "squad"})
            .respelledBy(blendEntries)
            .follows("mock to pre-train, squad to fine-tune", &P::dataValue);
    data.get = [list = data.get](const void* plan) {
        Json items = list(plan);
        if (items.size() > 1)
            return items;
        return items.empty() ? Json() : items.front();
    };
    data.set = [](void* plan, const Json& items) {
        Strings& given = static_cast<Plan*>(plan)->givenData;
        given = items.is_null() ? Strings() : items.get<Strings>();
        if (given.size() == 1 && matches(given.front(), R"((?i)\A(mock|squad)\z)"))
            given = {lowered(given.front())};
    };
    return data;
}

Field overridesField() {
    Field overrides =
        field("overrides", &P::overrides, "Recipe overrides",
              "Recipe attributes set last, to literal values: {model.moe_z_loss_coeff: 0.001}. For megatron they are "
              "flags: {eod_mask_loss: true}. A bare off, no or None "
              "is that value; quote it to get text. What another key governs is refused; checks and estimates do not "
              "see the rest.")
            .as(Role::Learning);
    overrides.kind = Kind::Attributes;
    return overrides;
}

std::vector<Field> dataFields() {
    return {
        dataField(),
        field("validation_data", &P::validationData, "Validation data",
              "Data to validate on when pre-training. Without them, data_split sets a part of the data aside.")
            .as(Role::Files)
            .respelledBy(blendEntries),
        field("data_split", &P::dataSplit, "Split",
              "The shares of pre-training data for training, validation and test.")
            .as(Role::Learning)
            .respelledBy(splitShares)
            .matching(R"(\A\d+,\d+,\d+\z)", "three whole numbers, as in 990,8,2"),
        field("index_dir", &P::indexDir, "Index folder",
              "Where the sample index of pre-training data is cached. Empty means in the job's folder."),
        field("tokenizer", &P::givenTokenizer, "Tokenizer",
              "none counts tokens and reads no text; model is the model's own; or a Hugging Face name or folder.")
            .as(Role::Learning)
            .oneOf({"none", "model"})
            .respelledBy(tokenizerWord)
            .follows("none on mock data, otherwise the model's", tokenizerInForce),
        field("packed_sequences", &P::givenPackedSequences, "Pack sequences",
              "Fill each fine-tuning sample with several examples. Needs a micro batch of 1.")
            .as(Role::Learning)
            .follows("true where the target can", packingInForce),
    };
}

std::vector<Field> trainingFields() {
    return {
        field("token_budget", &P::tokenBudget, "Token budget",
              "Tokens to train on, such as 300B or 1e12. On your own data it sets the steps. A benchmark keeps its "
              "steps, and gives the days and cost of real training.")
            .as(Role::Learning)
            .range(1, 1e18)
            .withMagnitudes()
            .follows("the tokens of all steps"),
        field("budget_sets_steps", &P::budgetSetsSteps, "Budget sets steps",
              "If false, the token budget is only for the estimate of days and cost, as in plans of format 1.")
            .as(Role::Learning),
        field("epochs", &P::epochs, "Epochs",
              "Passes over your training data. The job counts the data, and takes its steps from that.")
            .as(Role::Learning)
            .range(1e-6, 1e6)
            .follows("what the steps take"),
        field("seeds", &P::seeds, "Seeds",
              "One whole run for each seed, with checkpoints of its own. It seeds the order of the data and the "
              "random weights.")
            .as(Role::Learning)
            .separatedBy(", []")
            .matching(R"(\A(0|[1-9]\d{0,8})\z)", "a whole number of up to nine digits"),
        field("eval_interval", &P::evalInterval, "Validate every", "Steps between validations on your own data.")
            .range(1, maxSteps)
            .follows("a stated checkpoint_interval, or else 500", evalIntervalInForce),
        field("eval_batches", &P::evalBatches, "Validation batches",
              "Global batches in one validation; 0 turns it off.")
            .range(0, maxSteps)
            .follows("32"),
        field("target_loss", &P::targetLoss, "Target loss",
              "Stop the run, and its chain, at the first validation loss at or below this.")
            .as(Role::Learning)
            .range(0, 1e6)
            .follows("none"),
        field("step_time_limit", &P::stepTimeLimit, "Step time limit", "Fail when a step takes more seconds than this.")
            .range(0.001, 1e6)
            .follows("none"),
        field("mlperf", &P::mlperf, "MLPerf",
              "Write MLPerf's log, and take the schedule and validation of its Llama 3.1 benchmark, scaled to the "
              "global batch.")
            .as(Role::Learning),
    };
}

std::vector<Field> chainFields() {
    return {
        field("checkpoint_dir", &P::checkpointDir, "Checkpoint folder",
              "Where your own training saves, and resumes from. Empty means in the job's folder, where only resume "
              "continues from it.")
            .as(Role::Files),
        field("checkpoint_interval", &P::givenCheckpointInterval, "Save every",
              "Steps between checkpoints. auto spaces them by the cluster's failure rate, at most four hours apart. A "
              "job also saves before its time limit and at its end.")
            .range(1, maxSteps)
            .orWord("auto")
            .follows("auto"),
        field("keep_checkpoints", &P::keepCheckpoints, "Keep",
              "How many of the newest checkpoints to keep. The run deletes older ones that it wrote itself.")
            .as(Role::Files)
            .range(1, 100'000)
            .orWord("all", allCheckpoints),
        field("export", &P::givenExport, "Export",
              "What the run ends with: a Hugging Face model, into which LoRA is merged; a PEFT adapter; or only its "
              "checkpoints.")
            .oneOf({exportNames.begin(), exportNames.end()})
            .follows("hf where the model can be converted", exportInForce),
        field("initial_checkpoint", &P::initialCheckpoint, "Start from",
              "hf://NAME, a folder in Hugging Face's format, or a checkpoint in the target's.")
            .as(Role::Files),
        field("initial_weights_only", &P::initialWeightsOnly, "Weights only",
              "Pre-training takes only the weights of that checkpoint, not its optimizer and step.")
            .as(Role::Learning),
        field("start_step", &P::startStep, "Steps already done",
              "The step of that checkpoint; steps_per_job and MLPerf's sample counts start here.")
            .as(Role::Learning)
            .range(0, maxSteps),
        field("chain", &P::givenChain, "Jobs in the chain",
              "Jobs to queue, each resuming from the one before. auto queues what the estimate needs, and renews the "
              "last job up to 1.5 times the estimated GPU-hours.")
            .range(1, maxChain)
            .orWord("auto")
            .follows("auto"),
        field("steps_per_job", &P::stepsPerJob, "Steps per job", "Each job saves and ends after this many steps.")
            .range(1, maxSteps)
            .follows("until the time limit"),
        field("retries", &P::retries, "Retries",
              "Requeue a failed job this many times. auto restarts your own training until it fails twice without a "
              "new checkpoint, or with NaN or out of memory.")
            .range(0, 100)
            .orWord("auto")
            .follows("auto"),
        field("after_jobs", &P::afterJobs, "After jobs", "Slurm job ids that must succeed first.")
            .separatedBy(", :[]")
            .matching(R"(\A\d{1,10}\z)", "a Slurm job id"),
    };
}

std::vector<Field> loggingFields() {
    return {
        field("name", &P::givenName, "Name", "Names the run in the history and in the logs.")
            .follows("task, model, precision and sizes", &P::name),
        field("unsettled", &P::unsettled, "Unsettled",
              "What an import could not carry over, one to a line. There is no job until you have dealt with each and "
              "removed it.")
            .as(Role::Learning)
            .separatedBy("\n"),
        field("tag", &P::tag, "Tag", "A word of your own, added to the name in the logs and the history."),
        field("release", &P::givenRelease, "Container release",
              "Picks the default image. Jobs are written for the target's known releases and their patches; estimates "
              "follow the speed of any release's kernels.")
            .matching(R"(\A\d\d\.\d\d(\.\d+)?\z)", "a release such as \"25.09\"")
            .follows("25.09 for nemo2, 26.08 for bridge, 26.12 for megatron", &P::release),
        field("tensorboard", &P::tensorboard, "TensorBoard", "Write TensorBoard logs in the job's folder."),
        field("wandb_project", &P::wandbProject, "W&B project",
              "Log to this Weights & Biases project. The key comes from the cluster's secrets file."),
        field("wandb_name", &P::wandbName, "W&B run", "The run's name there. Empty means the plan's name."),
        field("nsys", &P::nsys, "Nsight", "Profile rank 0 with Nsight Systems."),
        field("profile_start_step", &P::profileStart, "Profile from", "The first step that Nsight records.")
            .range(0, maxSteps),
        field("profile_end_step", &P::profileEnd, "Profile to", "The last step that Nsight records.")
            .range(0, maxSteps),
        field("memory_profile", &P::memoryProfile, "Memory snapshot",
              "Record rank 0's allocations for PyTorch's memory viewer."),
        overridesField(),
        field("version", &P::version, "Format version",
              "Which edition of these keys the file is written in. meshplan states it in every plan that it saves.")
            .range(1, planFormat),
    };
}

} // namespace

std::vector<FieldList::Group> withRunFields(std::vector<FieldList::Group> groups) {
    std::vector<FieldList::Group> own{{"Data", dataFields(), {.isLeftOutOfTrials = true}},
                                      {"Training", trainingFields(), {.isLeftOutOfTrials = true}},
                                      {"Optimizer and schedule", learningFields(), {.isLeftOutOfTrials = true}},
                                      {"Checkpoints and chains", chainFields(), {.isLeftOutOfTrials = true}},
                                      {"Names and logs", loggingFields()}};
    for (FieldList::Group& group : own) {
        for (Field& field : group.fields)
            if (field.role == Role::Layout) // none of these is a preset's to change
                field.role = Role::Run;
        groups.push_back(std::move(group));
    }
    return groups;
}

} // namespace meshplan
