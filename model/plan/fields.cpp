#include "model/plan/fields.h"

#include "model/base/errors.h"
#include "model/catalog/catalog.h"

namespace meshplan {

template <>
struct Codec<ModelPtr> {
    static constexpr Kind kind = Kind::Any;
    static Json encode(const ModelPtr& model) { return model ? catalog().writeModel(*model) : Json(); }
    static ModelPtr decode(const Json& value) {
        if (value.is_null())
            throw InputError("a plan needs a model");
        return catalog().readModel({value});
    }
};

template <>
struct Codec<const Gpu*> {
    static constexpr Kind kind = Kind::Text;
    static Json encode(const Gpu* gpu) { return gpu != nullptr ? Json(gpu->id) : Json(); }
    static const Gpu* decode(const Json& value) {
        if (value.is_null())
            throw InputError("a plan needs a GPU");
        return &catalog().gpu(plainText(value));
    }
};

template <>
struct Codec<LayoutString> {
    static constexpr Kind kind = Kind::Text;
    static Json encode(const LayoutString& layout) { return layout.isSet() ? Json(layout.text()) : Json(); }
    static LayoutString decode(const Json& value) { return LayoutString(plainText(value)); }
};

namespace {

using P = Plan;
constexpr int maxSize = 65536;
constexpr int maxLayers = 4096;
constexpr int maxSteps = 1'000'000'000;
constexpr std::string_view listSeparators = ",/ []";

template <size_t Count>
std::vector<std::string_view> names(const std::array<std::string_view, Count>& all, size_t from = 0,
                                    size_t to = Count) {
    return {all.begin() + from, all.begin() + to};
}

std::vector<Field> modelFields() {
    return {
        field("model", &P::model, "Model",
              "A catalogue id, or a map of Megatron's TransformerConfig names that may start from base: ID or "
              "hf_config: PATH."),
        field("task", &P::task, "Task",
              "Train from scratch, fine-tune every weight (sft), or train small adapters on frozen weights (lora).")
            .oneOf(names(taskNames)),
        field("target", &P::target, "Framework",
              "NeMo 2.5 with Megatron-Core 0.14, or Megatron-Bridge 0.6 with Megatron-Core 0.19. They accept different "
              "plans.")
            .oneOf(names(targetNames)),
    };
}

std::vector<Field> hardwareFields() {
    return {
        field("gpu", &P::gpu, "GPU", "The GPU type. It also sets the usual node and the reach of NVLink."),
        field("gpus", &P::givenGpus, "GPUs",
              "GPUs in the whole job. What tp, pp and cp leave over becomes data parallelism.")
            .range(1, maxGpus)
            .follows("one node", &P::gpus),
        field("precision", &P::precision, "Precision",
              "The format of the matrix products. FP8 scales are delayed (ds), current (cs), per 32 values (mx) or per "
              "128 (ss).")
            .oneOf(names(precisionNames)),
    };
}

std::vector<Field> parallelFields() {
    return {
        field("tp", &P::tp, "Tensor (TP)",
              "Splits every matrix over this many GPUs. Saves the most memory, but talks in every layer: keep it "
              "within NVLink.")
            .range(1, maxSize),
        field(
            "pp", &P::pp, "Pipeline (PP)",
            "Splits the layers into this many stages. Talks little, but stages idle at the start and end of each step.")
            .range(1, maxLayers),
        field("vp", &P::vp, "Virtual (VP)",
              "Cuts each stage into this many interleaved chunks, which divides the pipeline's idle time by as much.")
            .range(1, maxLayers),
        field("cp", &P::cp, "Context (CP)",
              "Splits each sequence over this many GPUs, which divides the activations. For long sequences.")
            .range(1, maxSize),
        field("ep", &P::ep, "Expert (EP)",
              "Spreads the experts over this many GPUs; tokens travel to their experts and back.")
            .range(1, maxSize),
        field("etp", &P::givenEtp, "Expert TP",
              "Splits each expert's matrices over this many GPUs. 1 is usually fastest.")
            .range(1, maxSize)
            .follows("tp", &P::etp),
    };
}

std::vector<Field> batchFields() {
    return {
        field("seq_len", &P::givenSeqLen, "Sequence",
              "Tokens in one sample. Activations grow with it, and attention with its square.")
            .range(1, 1 << 25)
            .follows("the model's", &P::seqLen),
        field("micro_batch", &P::microBatch, "Micro batch",
              "Samples in one pass on one replica. Larger is more efficient and takes more memory; the training stays "
              "the same.")
            .range(1, maxSize),
        field("global_batch", &P::givenGlobalBatch, "Global batch",
              "Samples in one optimizer step. It changes what the model learns, so meshplan never changes it unasked.")
            .range(1, 1 << 30)
            .follows("one microbatch per replica", &P::globalBatch),
        field("steps", &P::steps, "Steps", "Optimizer steps in the whole run, over all jobs of a chain.")
            .range(1, maxSteps),
    };
}

std::vector<Field> stageFields() {
    return {
        field("pipeline_layout", &P::layout, "Layout",
              "auto balances the stages, counting embedding, loss and MTP. Or Megatron's string, such as "
              "Et*3|(tt|)*29mL.")
            .oneOf({"auto"})
            .follows("an even split"),
        field("embedding_in_split", &P::embeddingInSplit, "Embedding is a layer",
              "Count the embedding as a layer of the first stage when splitting."),
        field("loss_in_split", &P::lossInSplit, "Loss is a layer",
              "Count the output layer and loss as a layer of the last stage when splitting."),
        field("first_stage_layers", &P::firstStageLayers, "First stage",
              "Layers on the first stage; the others share the rest evenly.")
            .range(1, maxLayers)
            .follows("an even share"),
        field("last_stage_layers", &P::lastStageLayers, "Last stage",
              "Layers on the last stage; the others share the rest evenly.")
            .range(1, maxLayers)
            .follows("an even share"),
    };
}

std::vector<Field> memoryFields() {
    return {
        field("recompute_layers", &P::recomputeLayers, "Recompute layers",
              "This many layers of each chunk keep only their input and run forward twice.")
            .range(0, maxLayers),
        field("recompute_modules", &P::recomputeModules, "Recompute modules",
              "Parts of every layer to run twice instead of keeping their results.")
            .separatedBy(listSeparators)
            .oneOf(names(moduleNames, 0, size_t(Module::GdnNorm))),
        field("offload_layers", &P::offloadLayers, "Offload layers",
              "This many layers park their activations in the CPU's memory. Needs pp 1.")
            .range(0, maxLayers),
        field("fsdp", &P::fsdp, "FSDP",
              "Shard weights and gradients over the replicas too, and gather each layer when it is needed."),
        field("fsdp_double_buffer", &P::fsdpDoubleBuffer, "FSDP double buffer",
              "Reuse two fixed buffers for FSDP's gathers."),
        field("fsdp_keep_transpose_cache", &P::fsdpKeepTranspose, "FSDP keeps transposes",
              "Keep transposed FP8 weights between passes: faster, but they are not sharded."),
        field("distributed_optimizer", &P::distributedOptimizer, "Distributed optimizer",
              "Shard the optimizer's 12 bytes a parameter over the replicas."),
        field("grad_reduce_in_fp32", &P::gradReduceInFp32, "FP32 gradients",
              "Accumulate and reduce gradients in FP32. BF16 halves their memory and traffic, and loses precision."),
        field("precision_aware_optimizer", &P::precisionAwareOptimizer, "Precision-aware Adam",
              "Keep only the half of each master weight that BF16 lacks, and no FP32 copy of the gradients."),
        field("adam_moments", &P::adamMoments, "Adam moments",
              "bf16 saves 4 bytes a parameter. Needs the precision-aware optimizer.")
            .oneOf({"fp32", "bf16"}),
        field("quantized_weights", &P::givenQuantizedWeights, "Quantized weights",
              "Keep and gather weights in the FP8 or FP4 format, with no BF16 copy.")
            .follows("the precision's recipe", &P::quantizedWeights),
        field("fp8_activation_input", &P::fp8ActivationInput, "FP8 SwiGLU input",
              "Keep the SwiGLU's input, the largest activation, in FP8."),
        field("expandable_segments", &P::givenExpandableSegments, "Expandable segments",
              "Lets PyTorch's allocator grow its blocks, which avoids most fragmentation.")
            .follows("true, unless user buffers or NeMo's graphs rule it out", &P::expandableSegments),
    };
}

std::vector<Field> communicationFields() {
    return {
        field("gpus_per_node", &P::givenGpusPerNode, "GPUs per node", "GPUs in one node of the cluster.")
            .range(1, 1024)
            .follows("the GPU's usual node", &P::gpusPerNode),
        field("sequence_parallel", &P::givenSequenceParallel, "Sequence parallel",
              "Split norms and residuals along the sequence within a tensor group. Saves memory for free.")
            .follows("tp > 1", &P::sequenceParallel),
        field("tp_comm_overlap", &P::tpCommOverlap, "Overlap TP",
              "Hide tensor-parallel traffic behind the matrix products. Takes effect with sequence parallelism."),
        field("overlap_grad_reduce", &P::overlapGradReduce, "Overlap gradients",
              "Reduce gradients and gather weights while the passes run."),
        field("use_tp_pp_dp_mapping", &P::tpPpDpMapping, "Stages before replicas",
              "Place the stages of one replica next to each other, not the replicas of one stage."),
        field("cp_comm_type", &P::cpComm, "CP traffic",
              "How a context group shares keys and values: around a ring, by exchanging heads, or by gathering.")
            .oneOf({"p2p", "a2a", "all_gather"}),
        field("wgrad_deferral_limit", &P::wgradDeferralLimit, "Deferred output gradients",
              "The last stage puts off this many output-layer weight gradients until the pipeline drains. Each keeps "
              "its logits.")
            .range(0, maxSize),
        field("user_buffers", &P::userBuffers, "User buffers",
              "Register the data-parallel buffers with NCCL, so that it needs fewer multiprocessors."),
        field("sharp", &P::sharp, "SHARP", "Let InfiniBand switches do the data-parallel reductions."),
        field("nccl_config", &P::ncclConfig, "NCCL config",
              "The path, on the cluster, of a YAML file with settings for each communicator."),
    };
}

std::vector<Field> kernelFields() {
    return {
        field("cuda_graphs", &P::cudaGraphs, "CUDA graphs",
              "Replay recorded launches, so that small kernels do not wait for the CPU."),
        field("cuda_graph_scope", &P::graphScope, "Graph scope",
              "The parts of a layer to record, or full_iteration. Empty means each whole layer.")
            .separatedBy(listSeparators)
            .oneOf({"attn", "mlp", "moe", "moe_router", "moe_preprocess", "mamba", "full_iteration"}),
        field("cuda_graph_impl", &P::givenGraphImpl, "Graph recorder",
              "Whether Megatron or Transformer Engine records the graphs.")
            .oneOf({"local", "transformer_engine"})
            .follows("the target's choice for that scope"),
        field("cross_entropy", &P::crossEntropy, "Cross entropy",
              "The loss kernel. Each logit costs 2 bytes with te, 10 with native and 6 unfused.")
            .oneOf({"te", "native", "unfused"}),
        field("gradient_accumulation_fusion", &P::givenGradientFusion, "Fused accumulation",
              "Add weight gradients inside the matrix product.")
            .follows("true, unless FSDP rules it out", &P::gradientFusion),
    };
}

std::vector<Field> expertFields() {
    return {
        field("moe_routing", &P::routing, "Routing",
              "natural is real training. forced-balance ignores the router, for benchmarks. token-drop pads or cuts "
              "every expert to its even share.")
            .oneOf({"natural", "forced-balance", "token-drop"}),
        field("moe_dispatcher", &P::dispatcher, "Dispatcher",
              "How tokens reach their experts. deepep and hybridep send a token to each node only once.")
            .oneOf({"alltoall", "allgather", "deepep", "hybridep"}),
        field("moe_a2a_overlap", &P::a2aOverlap, "Overlap dispatch",
              "Hide one microbatch's expert traffic behind another's work."),
        field("moe_permute_fusion", &P::permuteFusion, "Fused permutation", "Sort tokens by expert in one kernel."),
    };
}

std::vector<Field> loraFields() {
    return {
        field("lora_rank", &P::givenLoraRank, "Rank", "The inner width of each adapter.")
            .range(1, 4096)
            .follows("the recipe's", &P::loraRank),
        field("lora_alpha", &P::givenLoraAlpha, "Alpha", "Adapters are scaled by alpha / rank.")
            .range(1, maxSize)
            .follows("the recipe's", &P::loraAlpha),
        field("lora_targets", &P::givenLoraTargets, "Targets", "The linear layers that get adapters.")
            .separatedBy(listSeparators)
            .oneOf(names(moduleNames, size_t(Module::Qkv)))
            .follows("the recipe's", &P::loraTargets),
    };
}

Field dataField() {
    Field data =
        field("data", &P::givenData, "Data",
              "mock or squad make a benchmark, which saves nothing. Your own: to pre-train, .bin/.idx prefixes, each "
              "after an optional weight; to fine-tune, a folder with training.jsonl and validation.jsonl.")
            .oneOf({"mock", "squad"})
            .follows("mock to pre-train, squad to fine-tune", &P::data);
    data.get = [list = data.get](const void* plan) {
        const Json items = list(plan);
        return items.size() > 1 ? items : items.empty() ? Json() : items.front();
    };
    data.set = [](void* plan, const Json& items) {
        Strings& given = static_cast<Plan*>(plan)->givenData;
        given.clear();
        for (const std::string item : items) { // a weight and its prefix may share a line
            const size_t gap = matches(item, R"(\A\d+(\.\d+)?\s+/)") ? item.find_first_of(" \t") : 0;
            if (gap > 0)
                given.push_back(item.substr(0, gap));
            given.push_back(gap > 0 ? item.substr(item.find('/')) : item);
        }
        if (given.size() == 1 && matches(given.front(), R"((?i)\A(mock|squad)\z)"))
            given = {lowered(given.front())};
    };
    return data;
}

std::vector<Field> dataFields() {
    return {
        dataField(),
        field("validation_data", &P::validationData, "Validation data",
              "Prefixes to validate on when pre-training. Without them, data_split sets a part of the data aside."),
        field("data_split", &P::dataSplit, "Split",
              "The shares of pre-training data for training, validation and test.")
            .matching(R"(\A\d+,\d+,\d+\z)", "three whole numbers, as in 990,8,2"),
        field("index_dir", &P::indexDir, "Index folder",
              "Where the sample index of pre-training data is cached. Empty means in the job's folder."),
        field("tokenizer", &P::givenTokenizer, "Tokenizer",
              "none counts tokens and reads no text; model is the model's own; or a Hugging Face name or folder.")
            .oneOf({"none", "model"})
            .follows("none on mock data, otherwise the model's", &P::tokenizer),
        field("packed_sequences", &P::givenPackedSequences, "Pack sequences",
              "Fill each fine-tuning sample with several examples. Needs a micro batch of 1.")
            .follows("true where the target can", &P::packedSequences),
    };
}

std::vector<Field> trainingFields() {
    return {
        field(
            "token_budget", &P::tokenBudget, "Token budget",
            "Tokens to train on, such as 1e12, for the estimate of days and cost. The job still stops after its steps.")
            .range(1, 1e18)
            .follows("the tokens of all steps"),
        field("learning_rate", &P::learningRate, "Learning rate", "The peak of the cosine schedule.")
            .range(0, 10)
            .follows("the recipe's"),
        field("min_learning_rate", &P::minLearningRate, "Final learning rate",
              "The learning rate at the last step, where the cosine schedule ends.")
            .range(0, 10)
            .follows("the recipe's, at most a tenth of the peak"),
        field("warmup_steps", &P::warmupSteps, "Warm-up steps", "Steps over which the learning rate rises to its peak.")
            .range(0, maxSteps)
            .follows("the recipe's, at most a tenth of the steps"),
        field("seeds", &P::seeds, "Seeds",
              "One whole run for each seed, with checkpoints of its own. It seeds the order of the data, and in "
              "Megatron-Bridge the weights too.")
            .separatedBy(", []")
            .matching(R"(\A[1-9]\d{0,8}\z)", "a whole number above 0"),
        field("eval_interval", &P::evalInterval, "Validate every", "Steps between validations on your own data.")
            .range(1, maxSteps)
            .follows("the checkpoint interval"),
        field("eval_batches", &P::evalBatches, "Validation batches",
              "Global batches in one validation; 0 turns it off.")
            .range(0, maxSteps)
            .follows("32"),
        field("target_loss", &P::targetLoss, "Target loss",
              "Stop the run, and its chain, at the first validation loss at or below this.")
            .range(0, 1e6)
            .follows("none"),
        field("step_time_limit", &P::stepTimeLimit, "Step time limit", "Fail when a step takes more seconds than this.")
            .range(0.001, 1e6)
            .follows("none"),
        field("mlperf", &P::mlperf, "MLPerf",
              "Write MLPerf's log, and take the schedule and validation of its Llama 3.1 benchmark, scaled to the "
              "global batch."),
    };
}

std::vector<Field> chainFields() {
    return {
        field("checkpoint_dir", &P::checkpointDir, "Checkpoint folder",
              "Where your own training saves, and resumes from. Empty means in the job's folder."),
        field("checkpoint_interval", &P::checkpointInterval, "Save every",
              "Steps between checkpoints. A job also saves before its time limit and at its end.")
            .range(1, maxSteps),
        field("initial_checkpoint", &P::initialCheckpoint, "Start from",
              "A checkpoint in the target's format. Fine-tuning then needs no import."),
        field("initial_weights_only", &P::initialWeightsOnly, "Weights only",
              "Pre-training takes only the weights of that checkpoint, not its optimizer and step."),
        field("start_step", &P::startStep, "Steps already done",
              "The step of that checkpoint; steps_per_job and MLPerf's sample counts start here.")
            .range(0, maxSteps),
        field("chain", &P::chain, "Jobs in the chain",
              "Queue this many jobs, each resuming from the one before, for a run longer than the time limit.")
            .range(1, 200),
        field("steps_per_job", &P::stepsPerJob, "Steps per job", "Each job saves and ends after this many steps.")
            .range(1, maxSteps)
            .follows("until the time limit"),
        field("retries", &P::retries, "Retries", "Requeue a failed job this many times.").range(0, 100),
        field("after_jobs", &P::afterJobs, "After jobs", "Slurm job ids that must succeed first.")
            .separatedBy(", :[]")
            .matching(R"(\A\d{1,10}\z)", "a Slurm job id"),
    };
}

std::vector<Field> loggingFields() {
    return {
        field("name", &P::givenName, "Name", "Names the run in the history and in the logs.")
            .follows("task, model, precision and sizes", &P::name),
        field("tag", &P::tag, "Tag", "A word of your own, added to the name in the logs and the history."),
        field("release", &P::givenRelease, "Container release",
              "Picks the default image. Estimates follow the speed of that release's kernels.")
            .matching(R"(\A\d\d\.\d\d(\.\d+)?\z)", "a release such as \"25.09\"")
            .follows("25.09 for nemo2, 26.08 for bridge", &P::release),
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
        field("overrides", &P::overrides, "Recipe overrides",
              "Recipe attributes set last, to literal values: {optim.config.clip_grad: 0.5}. Checks and estimates do "
              "not see them."),
        field("version", &P::version, "Format version", "The version of the file format.").range(1, 1),
    };
}

} // namespace

const Table<Plan>& planTable() {
    static const Table<Plan> table({{"Model", modelFields()},
                                    {"Hardware", hardwareFields()},
                                    {"Parallelism", parallelFields()},
                                    {"Batch", batchFields()},
                                    {"Pipeline stages", stageFields()},
                                    {"Memory", memoryFields()},
                                    {"Communication", communicationFields()},
                                    {"Kernels", kernelFields()},
                                    {"Experts", expertFields()},
                                    {"LoRA", loraFields()},
                                    {"Data", dataFields()},
                                    {"Training", trainingFields()},
                                    {"Checkpoints and chains", chainFields()},
                                    {"Names and logs", loggingFields()}});
    return table;
}

bool isMainField(const Field& field) {
    return field.group == "Model" || field.group == "Hardware" || field.group == "Parallelism" ||
           field.group == "Batch";
}

bool appliesTo(const Field& field, const Plan& plan) {
    if (field.group == "Experts" || field.key == "ep" || field.key == "etp")
        return plan.architecture().experts > 0;
    return field.key != "version" && (field.group != "LoRA" || plan.task == Task::Lora);
}

} // namespace meshplan
