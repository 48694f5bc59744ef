// What some releases cannot build or import. A release's file lists the names of those that hold for it.
#include "model/catalog/limits.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan {
namespace {

struct Limit {
    std::string_view name;
    bool (*applies)(const Architecture&);
    std::string_view reason; ///< may name the values that describe() passes
};

/// Whether the marks are 1 for the last of each few layers, as Llama 4's interleave_moe_layer_step makes them.
bool isInterleaved(const std::vector<int>& marks) {
    const auto step = size_t(std::ranges::find(marks, 1) - marks.begin()) + 1;
    for (size_t layer = 0; layer < marks.size(); ++layer)
        if ((marks[layer] == 1) != ((layer + 1) % step == 0))
            return false;
    return marks.size() % step == 0;
}

/// Whether the converters can place the experts: in every layer, after DeepSeek's first few, or in turns in Llama 4.
bool hasPlainMoeLayers(const Architecture& architecture) {
    const std::vector<int>& marks = architecture.moeLayers.marks;
    if (marks.empty())
        return architecture.moeLayers.every == 1;
    if (architecture.family == "llama4")
        return isInterleaved(marks);
    return architecture.mla ? std::ranges::is_sorted(marks) : !std::ranges::contains(marks, 0);
}

/// NeMo takes one of its own Nemotron-H shapes by a part of the name, and reads nothing from the config.
bool isNemotronHOfNemo(const Architecture& architecture) {
    struct Known {
        std::string_view part;
        int layers;
        int hidden;
    };
    for (const Known& known : {Known{"4B", 52, 3072}, Known{"8B", 52, 4096}, Known{"47B", 98, 8192},
                               Known{"56B", 118, 8192}, Known{"Nano-9B-v2", 56, 4480}, Known{"Nano-12B-v2", 62, 5120}})
        if (architecture.hfId.contains(known.part))
            return architecture.layers == known.layers && architecture.hidden == known.hidden;
    return false;
}

std::string quantizationOf(const Architecture& architecture) {
    // These are published in FP8, and can be named without their config.
    if (architecture.mla && matches(architecture.hfId, R"((?i)\A(deepseek-ai/DeepSeek-(V3|R1)|moonshotai/Kimi-K2))") &&
        architecture.hfQuantization.empty())
        return "fp8";
    return architecture.hfQuantization;
}

bool isDequantizedOnImport(const Architecture& architecture) {
    const std::string method = quantizationOf(architecture);
    return (architecture.mla && method == "fp8") || (architecture.family == "gpt_oss" && method == "mxfp4");
}

bool hasUsualLlama3Scaling(const Architecture& architecture) {
    return architecture.lowFrequencyFactor == 1 && architecture.highFrequencyFactor == 4 &&
           architecture.originalContext == 8192;
}

bool routesBySoftmax(const Architecture& architecture) {
    return architecture.experts > 0 && architecture.routerScore == RouterScore::Softmax;
}

constexpr auto buildLimits = std::to_array<Limit>({
    {"chunks_outside_llama4",
     [](const Architecture& model) {
         return model.family != "llama4" && (model.attentionChunk > 0 || model.nopeInterval > 0);
     },
     "attention_chunk_size or nope_layer_interval outside the family llama4"},
    {"yarn_outside_gpt_oss",
     [](const Architecture& model) { return model.family != "gpt_oss" && model.positions == Positions::Yarn; },
     "YaRN positions outside the family gpt_oss"},
    {"scaled_rotary_in_hybrids", [](const Architecture& model) { return model.hybrid && model.usesLlama3Scaling(); },
     "a hybrid with rope_scaling_factor"},
    {"unrounded_yarn_with_mla", [](const Architecture& model) { return model.mla && model.yarnRounds == false; },
     "latent attention with yarn_correction_range_round_to_int off"},
    {"deepseek_without_query_rank", lacksQueryNorm,
     "DeepSeek's attention without a q_lora_rank, to which it would add a norm"},
    {"expert_bias_on_softmax",
     [](const Architecture& model) { return routesBySoftmax(model) && model.expertBias == true; },
     "moe_router_enable_expert_bias on a softmax router"},
    {"softmax_after_one_expert",
     [](const Architecture& model) { return routesBySoftmax(model) && model.topK == 1 && model.preSoftmax == false; },
     "a softmax router that picks one expert with moe_router_pre_softmax off"},
    {"attention_sinks", [](const Architecture& model) { return model.softmax == Softmax::Learnable; },
     "attention sinks (softmax_type)"},
    {"latent_experts", [](const Architecture& model) { return model.expertLatent > 0; },
     "latent experts (moe_latent_size)"},
    {"hybrids_with_experts_or_mtp",
     [](const Architecture& model) { return model.hybrid && (model.experts > 0 || model.mtpLayers > 0); },
     "a hybrid with experts or MTP layers"},
    {"alternating_windows", [](const Architecture& model) { return model.windowSkip > 0; },
     "alternating windows (window_attn_skip_freq)"},
    {"shared_expert_gate", [](const Architecture& model) { return model.experts > 0 && model.hasSharedGate(); },
     "a gate on the shared expert (moe_shared_expert_gate)"},
    {"qk_l2_norm_outside_llama4", [](const Architecture& model) { return model.qkL2Norm && model.family != "llama4"; },
     "qk_l2_norm outside the family llama4"},
    {"mtp_without_rope",
     [](const Architecture& model) {
         return model.mtpLayers > 0 && (model.positions == Positions::Learned || model.positions == Positions::Yarn);
     },
     "MTP layers with learned or YaRN positions"},
    {"yarn_in_hybrids", [](const Architecture& model) { return model.hybrid && model.usesYarn(); },
     "a hybrid with latent attention or YaRN positions"},
    {"fractional_rotary_base",
     [](const Architecture& model) { return model.rotaryBase != std::floor(model.rotaryBase); },
     "a rotary_base that is no whole number"},
    {"other_llama3_scaling",
     [](const Architecture& model) {
         return model.family != "llama4" && model.usesLlama3Scaling() && !hasUsualLlama3Scaling(model);
     },
     "rotary scaling other than with low_freq_factor 1, high_freq_factor 4 and original_max_position_embeddings 8192"},
});

constexpr std::string_view quantized =
    "they are quantized ({method}). Name a BF16 copy as hf_id, with no hf_quantization";

constexpr auto importLimits = std::to_array<Limit>({
    {"mixtral_qwen2_moe_and_nemotron_4",
     [](const Architecture& model) {
         const bool isNemotron4 = model.family.empty() && model.zeroCenteredGamma;
         return model.family == "mixtral" || model.family == "qwen2_moe" || isNemotron4;
     },
     "Megatron-Bridge has no converter for this family"},
    {"llama_biases", [](const Architecture& model) { return model.family == "llama" && model.linearBias; },
     "it drops the biases of a Llama model (attention_bias, mlp_bias)"},
    {"irregular_moe_layers",
     [](const Architecture& model) {
         return model.experts > 0 && !model.family.empty() && !model.hybrid && !hasPlainMoeLayers(model);
     },
     "it cannot place dense layers as moe_layer_freq does"},
    {"any_quantization", [](const Architecture& model) { return !quantizationOf(model).empty(); }, quantized},
    {"quantization_but_fp8_mla_and_mxfp4",
     [](const Architecture& model) { return !quantizationOf(model).empty() && !isDequantizedOnImport(model); },
     quantized},
    {"qwen3_expert_counts",
     [](const Architecture& model) { return model.family == "qwen3_moe" && model.experts != 128; },
     "it ignores num_experts and builds 128 experts, not {experts}"},
    {"qwen3_head_sizes",
     [](const Architecture& model) { return model.family.starts_with("qwen3") && model.headDim != 128; },
     "it ignores head_dim and builds heads of 128, not {head_size}"},
    {"qwen2_head_sizes",
     [](const Architecture& model) { return model.family == "qwen2" && model.headDim * model.heads != model.hidden; },
     "it ignores head_dim and builds heads of {usual_head_size}, not {head_size}"},
    {"other_nemotron_h_sizes", [](const Architecture& model) { return model.hybrid && !isNemotronHOfNemo(model); },
     "it knows only NVIDIA's own sizes of Nemotron-H, and picks one by the size in the name, such as 8B"},
    {"tied_embeddings_with_mla_or_gpt_oss",
     [](const Architecture& model) { return model.tiedEmbeddings && (model.mla || model.family == "gpt_oss"); },
     "it ignores tie_word_embeddings in this family"},
    {"square_gpt_oss_experts",
     [](const Architecture& model) {
         return model.family == "gpt_oss" && model.hfQuantization.empty() && model.hidden == 2 * model.expertFfn;
     },
     "it leaves the experts' first matrix transposed when that is square"},
});

std::string describe(const Limit& limit, const Architecture& architecture) {
    return fmt::format(fmt::runtime(limit.reason), fmt::arg("method", quantizationOf(architecture)),
                       fmt::arg("experts", architecture.experts), fmt::arg("head_size", architecture.headDim),
                       fmt::arg("usual_head_size", architecture.hidden / architecture.heads));
}

std::string firstThatApplies(std::span<const Limit> known, const Strings& names, const Architecture& architecture) {
    for (const std::string& name : names) {
        const auto limit = std::ranges::find(known, name, &Limit::name);
        if (limit == known.end())
            throw std::logic_error("a release lists the unknown limit " + name);
        if (limit->applies(architecture))
            return describe(*limit, architecture);
    }
    return "";
}

} // namespace

std::string findBuildLimit(const Architecture& architecture, const Release& release) {
    return firstThatApplies(buildLimits, release.cannotBuild, withFamilyValues(architecture));
}

std::string findImportLimit(const Architecture& architecture, const Release& release) {
    return firstThatApplies(importLimits, release.cannotImport, architecture);
}

bool lacksQueryNorm(const Architecture& architecture) {
    return architecture.family == "deepseek_v3" && architecture.mla && architecture.qkNorm && architecture.qRank == 0;
}

} // namespace meshplan
