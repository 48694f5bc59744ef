#include "model/plan/fields.h"

#include "model/base/errors.h"
#include "model/catalog/catalog.h"
#include "model/plan/resolved.h"
#include "model/plan/runfields.h"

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
struct Codec<GpuPtr> {
    static constexpr Kind kind = Kind::Any;
    static Json encode(const GpuPtr& gpu) { return gpu ? catalog().writeGpu(*gpu) : Json(); }
    static GpuPtr decode(const Json& value) {
        if (value.is_null())
            throw InputError("a plan needs a GPU");
        return catalog().readGpu(value);
    }
};

template <>
struct Codec<const Target*> {
    static constexpr Kind kind = Kind::Choice;
    static Json encode(const Target* target) {
        return std::ranges::find(targets(), target->id, &Target::id) - targets().begin();
    }
    static const Target* decode(const Json& position) { return &targets().at(position.get<size_t>()); }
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
constexpr std::string_view listSeparators = ",/ []";

template <size_t Count>
std::vector<std::string_view> names(const std::array<std::string_view, Count>& all) {
    return {all.begin(), all.end()};
}

Json quantizedWeightsInForce(const Plan& plan) {
    return resolve(plan).weights.areQuantized;
}

Json expandableSegmentsInForce(const Plan& plan) {
    return resolve(plan).expandableSegments;
}

std::vector<std::string_view> targetIds() {
    std::vector<std::string_view> ids;
    std::ranges::transform(targets(), std::back_inserter(ids), &Target::id);
    return ids;
}

Json stepsInForce(const Plan& plan) {
    return plan.countsSteps() ? Json() : Json(plan.steps());
}

std::vector<Field> modelFields() {
    return {
        field("model", &P::model, "Model",
              "A catalogue id, or a map of Megatron's TransformerConfig names that may start from base: ID or "
              "hf_config: PATH.")
            .as(Disturbs::Model)
            .as(Role::Setup),
        field("task", &P::task, "Task",
              "Train from scratch, fine-tune every weight (sft), or train small adapters on frozen weights (lora).")
            .as(Disturbs::Model)
            .as(Role::Setup)
            .oneOf(names(taskNames)),
        field("target", &P::target, "Framework",
              "NeMo 2.5 with Megatron-Core 0.14, Megatron-Bridge 0.6 or 0.8 with Megatron-Core 0.19 or 0.21, or the "
              "Megatron-LM of Megatron-Core 0.21. They accept different plans.")
            .as(Disturbs::Setup)
            .as(Role::Setup)
            .oneOf(targetIds()),
    };
}

std::vector<Field> hardwareFields() {
    return {
        field("gpu", &P::gpu, "GPU",
              "The GPU type, which also sets the usual node and the reach of NVLink. A catalogue id, or a map with "
              "like: ID and the values that differ.")
            .as(Disturbs::Setup)
            .as(Role::Setup),
        field("gpus", &P::givenGpus, "GPUs",
              "GPUs in the whole job. What tp, pp and cp leave over becomes data parallelism.")
            .as(Disturbs::Setup)
            .as(Role::Setup)
            .range(1, maxGpus)
            .follows("one node", &P::gpus),
        field("precision", &P::precision, "Precision",
              "The format of the matrix products. FP8 scales are delayed (ds), current (cs), per 32 values (mx) or per "
              "128 (ss).")
            .as(Disturbs::Setup)
            .as(Role::Setup)
            .oneOf(names(precisionNames)),
    };
}

std::vector<Field> parallelFields() {
    return {
        field("tp", &P::tp, "Tensor (TP)",
              "Splits every matrix over this many GPUs. Saves the most memory, but talks in every layer: keep it "
              "within NVLink.")
            .as(Searched::Number)
            .range(1, maxSize),
        field(
            "pp", &P::pp, "Pipeline (PP)",
            "Splits the layers into this many stages. Talks little, but stages idle at the start and end of each step.")
            .as(Searched::Number)
            .range(1, maxLayers),
        field("vp", &P::vp, "Virtual (VP)",
              "Cuts each stage into this many interleaved chunks, which divides the pipeline's idle time by as much.")
            .as(Searched::Number)
            .range(1, maxLayers),
        field("cp", &P::cp, "Context (CP)",
              "Splits each sequence over this many GPUs, which divides the activations. For long sequences.")
            .as(Searched::Number)
            .range(1, maxSize),
        field("ep", &P::ep, "Expert (EP)",
              "Spreads the experts over this many GPUs; tokens travel to their experts and back.")
            .onlyWithExperts()
            .as(Searched::Number)
            .range(1, maxSize),
        field("etp", &P::givenEtp, "Expert TP",
              "Splits each expert's matrices over this many GPUs. 1 is usually fastest.")
            .onlyWithExperts()
            .as(Searched::Number)
            .range(1, maxSize)
            .follows("tp", &P::etp),
    };
}

std::vector<Field> batchFields() {
    return {
        field("seq_len", &P::givenSeqLen, "Sequence",
              "Tokens in one sample. Activations grow with it, and attention with its square.")
            .as(Disturbs::Training)
            .as(Role::Tuned)
            .range(1, 1 << 25)
            .follows("the model's", &P::seqLen),
        field("micro_batch", &P::microBatch, "Micro batch",
              "Samples in one pass on one replica. Larger is more efficient and takes more memory; the training stays "
              "the same.")
            .as(Searched::Number)
            .range(1, maxSize),
        field("global_batch", &P::givenGlobalBatch, "Global batch",
              "Samples in one optimizer step. It changes what the model learns, so meshplan never changes it unasked.")
            .as(Disturbs::Training)
            .as(Role::Tuned)
            .range(1, 1 << 30)
            .follows("one microbatch per replica", &P::globalBatch),
        field("steps", &P::givenSteps, "Steps", "Optimizer steps in the whole run, over all jobs of a chain.")
            .as(Disturbs::Training)
            .as(Role::Learning)
            .range(1, maxSteps)
            .follows("what token_budget or epochs take on your own data, or else 100", stepsInForce),
    };
}

std::vector<Field> stageFields() {
    return {
        field("pipeline_layout", &P::layout, "Layout",
              "auto balances the stages, counting embedding, loss and MTP. Or Megatron's string, such as "
              "Et*3|(tt|)*29mL.")
            .as(Searched::Yes)
            .oneOf({"auto"})
            .follows("an even split"),
        field("embedding_in_split", &P::embeddingInSplit, "Embedding is a layer",
              "Count the embedding as a layer of the first stage when splitting.")
            .as(Searched::Yes),
        field("loss_in_split", &P::lossInSplit, "Loss is a layer",
              "Count the output layer and loss as a layer of the last stage when splitting.")
            .as(Searched::Yes),
        field("first_stage_layers", &P::firstStageLayers, "First stage",
              "Layers on the first stage; the others share the rest evenly.")
            .as(Searched::Reset)
            .range(1, maxLayers)
            .follows("an even share"),
        field("last_stage_layers", &P::lastStageLayers, "Last stage",
              "Layers on the last stage; the others share the rest evenly.")
            .as(Searched::Reset)
            .range(1, maxLayers)
            .follows("an even share"),
    };
}

std::vector<Field> memoryFields() {
    return {
        field("recompute_layers", &P::recomputeLayers, "Recompute layers",
              "This many layers of each chunk keep only their input and run forward twice.")
            .as(Searched::Number)
            .range(0, maxLayers),
        field("recompute_modules", &P::recomputeModules, "Recompute modules",
              "Parts of every layer to run twice instead of keeping their results.")
            .as(Searched::Yes)
            .separatedBy(listSeparators)
            .oneOf(namesOf(recomputableModules)),
        field("offload_layers", &P::offloadLayers, "Offload layers",
              "This many layers park their activations in the CPU's memory. Needs pp 1.")
            .as(Searched::Reset)
            .range(0, maxLayers),
        field("fsdp", &P::fsdp, "FSDP",
              "Shard weights and gradients over the replicas too, and gather each layer when it is needed.")
            .as(Searched::Yes),
        field("fsdp_double_buffer", &P::fsdpDoubleBuffer, "FSDP double buffer",
              "Reuse two fixed buffers for FSDP's gathers.")
            .as(Searched::Reset),
        field("fsdp_keep_transpose_cache", &P::fsdpKeepTranspose, "FSDP keeps transposes",
              "Keep transposed FP8 weights between passes: faster, but they are not sharded.")
            .as(Searched::Reset),
        field("distributed_optimizer", &P::distributedOptimizer, "Distributed optimizer",
              "Shard the optimizer's 12 bytes a parameter over the replicas."),
        field("grad_reduce_in_fp32", &P::gradReduceInFp32, "FP32 gradients",
              "Accumulate and reduce gradients in FP32. BF16 halves their memory and traffic, and loses precision.")
            .as(Role::Tuned),
        field("precision_aware_optimizer", &P::precisionAwareOptimizer, "Precision-aware Adam",
              "Keep only the half of each master weight that BF16 lacks, and no FP32 copy of the gradients.")
            .as(Role::Tuned),
        field("adam_moments", &P::adamMoments, "Adam moments",
              "bf16 saves 4 bytes a parameter. Needs the precision-aware optimizer.")
            .as(Role::Tuned)
            .oneOf({"fp32", "bf16"}),
        field("quantized_weights", &P::givenQuantizedWeights, "Quantized weights",
              "Keep and gather weights in the FP8 or FP4 format, with no BF16 copy.")
            .follows("the precision's recipe", quantizedWeightsInForce),
        field("fp8_activation_input", &P::fp8ActivationInput, "FP8 SwiGLU input",
              "Keep the SwiGLU's input, the largest activation, in FP8.")
            .as(Role::Tuned),
        field("expandable_segments", &P::givenExpandableSegments, "Expandable segments",
              "Lets PyTorch's allocator grow its blocks, which avoids most fragmentation.")
            .follows("true, unless user buffers or NeMo's graphs rule it out", expandableSegmentsInForce),
    };
}

std::vector<Field> communicationFields() {
    return {
        field("gpus_per_node", &P::givenGpusPerNode, "GPUs per node", "GPUs in one node of the cluster.")
            .as(Role::Setup)
            .range(1, 1024)
            .follows("the GPU's usual node", &P::gpusPerNode),
        field("sequence_parallel", &P::givenSequenceParallel, "Sequence parallel",
              "Split norms and residuals along the sequence within a tensor group. Saves memory for free.")
            .as(Searched::Reset)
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
              "The path, on the cluster, of a YAML file with settings for each communicator.")
            .as(Role::Run),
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
        field("cuda_graph_impl", &P::givenGraphImpl, "Graph implementation",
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
            .as(Role::Tuned)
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
            .as(Role::Learning)
            .range(1, 4096)
            .follows("the recipe's", &P::loraRank),
        field("lora_alpha", &P::givenLoraAlpha, "Alpha", "Adapters are scaled by alpha / rank.")
            .as(Role::Learning)
            .range(1, maxSize)
            .follows("the recipe's", &P::loraAlpha),
        field("lora_targets", &P::givenLoraTargets, "Targets", "The linear layers that get adapters.")
            .as(Role::Learning)
            .separatedBy(listSeparators)
            .oneOf(namesOf(adaptableLinears))
            .follows("the recipe's", &P::loraTargets),
    };
}

} // namespace

const Table<Plan>& planTable() {
    static const Table<Plan> table(
        withRunFields({{"Model", modelFields(), {.isMain = true}},
                       {"Hardware", hardwareFields(), {.isMain = true}},
                       {"Parallelism", parallelFields(), {.isMain = true, .isSize = true, .isParallelSize = true}},
                       {"Batch", batchFields(), {.isMain = true, .isSize = true}},
                       {"Pipeline stages", stageFields()},
                       {"Memory", memoryFields()},
                       {"Communication", communicationFields()},
                       {"Kernels", kernelFields()},
                       {"Experts", expertFields(), {.needsExperts = true}},
                       {"LoRA", loraFields(), {.needsLora = true}}}));
    return table;
}

Json withoutGraphs() {
    return {{"cuda_graphs", false}, {"cuda_graph_scope", nullptr}, {"cuda_graph_impl", nullptr}};
}

Json withoutSplit() {
    Json changes = Json::object();
    for (const char* key : splitKeys)
        changes[key] = nullptr;
    return changes;
}

bool appliesTo(const Field& field, const Plan& plan) {
    if (field.traits.needsExperts || field.needsExperts)
        return plan.architecture().experts > 0;
    return field.key != "version" && (!field.traits.needsLora || plan.task == Task::Lora);
}

} // namespace meshplan
