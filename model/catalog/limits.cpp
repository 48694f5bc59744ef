// From NeMo 2.5's collections/llm/gpt/model on Megatron-Core 0.14, and Megatron-Bridge 0.6's models on Core 0.19.
#include "model/catalog/limits.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

std::string buildLimitOfBoth(const Architecture& a) {
    if (a.family != "llama4" && (a.attentionChunk > 0 || a.nopeInterval > 0))
        return "attention_chunk_size or nope_layer_interval outside the family llama4";
    if (a.family != "gpt_oss" && a.positions == Positions::Yarn)
        return "YaRN positions outside the family gpt_oss";
    if (a.hybrid && a.usesLlama3Scaling())
        return "a hybrid with rope_scaling_factor";
    if (a.mla && a.yarnRounds == false)
        return "latent attention with yarn_correction_range_round_to_int off";
    if (a.experts > 0 && a.routerScore == RouterScore::Softmax && a.expertBias == true)
        return "moe_router_enable_expert_bias on a softmax router";
    if (a.experts > 0 && a.routerScore == RouterScore::Softmax && a.topK == 1 && a.preSoftmax == false)
        return "a softmax router that picks one expert with moe_router_pre_softmax off";
    return "";
}

std::string buildLimitOfNemo(const Architecture& a) {
    if (a.softmax == Softmax::Learnable)
        return "attention sinks (softmax_type)";
    if (a.expertLatent > 0)
        return "latent experts (moe_latent_size)";
    if (a.hybrid && (a.experts > 0 || a.mtpLayers > 0))
        return "a hybrid with experts or MTP layers";
    if (a.windowSkip > 0)
        return "alternating windows (window_attn_skip_freq)";
    if (a.experts > 0 && a.hasSharedGate())
        return "a gate on the shared expert (moe_shared_expert_gate)";
    if (a.qkL2Norm && a.family != "llama4")
        return "qk_l2_norm outside the family llama4";
    return "";
}

std::string buildLimitOfBridge(const Architecture& a) {
    if (a.family == "llama4")
        return ""; // it has no recipe at all, which says more
    if (a.usesLlama3Scaling() && (a.lowFrequencyFactor != 1 || a.highFrequencyFactor != 4 || a.originalContext != 8192))
        return "rotary scaling other than with low_freq_factor 1, high_freq_factor 4 and "
               "original_max_position_embeddings 8192";
    return "";
}

/// Whether the marks are 1 for the last of each few layers, as Llama 4's interleave_moe_layer_step makes them.
bool isInterleaved(const std::vector<int>& marks) {
    const auto step = size_t(std::ranges::find(marks, 1) - marks.begin()) + 1;
    for (size_t layer = 0; layer < marks.size(); ++layer)
        if ((marks[layer] == 1) != ((layer + 1) % step == 0))
            return false;
    return marks.size() % step == 0;
}

/// Whether the converters can place the experts: in every layer, after DeepSeek's first few, or in turns in Llama 4.
bool hasPlainMoeLayers(const Architecture& a) {
    const std::vector<int>& marks = a.moeLayers.marks;
    if (marks.empty())
        return a.moeLayers.every == 1;
    if (a.family == "llama4")
        return isInterleaved(marks);
    return a.mla ? std::ranges::is_sorted(marks) : std::ranges::count(marks, 0) == 0;
}

std::string importLimitOfBoth(const Architecture& a) {
    if (a.family == "llama" && a.linearBias)
        return "it drops the biases of a Llama model (attention_bias, mlp_bias)";
    if (a.experts > 0 && !a.family.empty() && !a.hybrid && !hasPlainMoeLayers(a))
        return "it cannot place dense layers as moe_layer_freq does";
    return "";
}

/// NeMo takes one of its own Nemotron-H shapes by a part of the name, and reads nothing from the config.
bool isNemotronHOfNemo(const Architecture& a) {
    struct Known {
        std::string_view part;
        int layers;
        int hidden;
    };
    for (const Known& known : {Known{"4B", 52, 3072}, Known{"8B", 52, 4096}, Known{"47B", 98, 8192},
                               Known{"56B", 118, 8192}, Known{"Nano-9B-v2", 56, 4480}, Known{"Nano-12B-v2", 62, 5120}})
        if (contains(a.hfId, known.part))
            return a.layers == known.layers && a.hidden == known.hidden;
    return false;
}

std::string quantizationOf(const Architecture& a) {
    // These are published in FP8, and can be named without their config.
    if (a.mla && matches(a.hfId, R"((?i)\A(deepseek-ai/DeepSeek-(V3|R1)|moonshotai/Kimi-K2))") &&
        a.hfQuantization.empty())
        return "fp8";
    return a.hfQuantization;
}

std::string quantizedLimit(const std::string& method) {
    return fmt::format("they are quantized ({}). Name a BF16 copy as hf_id, with no hf_quantization", method);
}

std::string importLimitOfNemo(const Architecture& a) {
    if (const std::string method = quantizationOf(a); !method.empty())
        return quantizedLimit(method);
    if (a.family == "qwen3_moe" && a.experts != 128)
        return fmt::format("it ignores num_experts and builds 128 experts, not {}", a.experts);
    if (a.family.starts_with("qwen3") && a.headDim != 128)
        return fmt::format("it ignores head_dim and builds heads of 128, not {}", a.headDim);
    if (a.family == "qwen2" && a.headDim * a.heads != a.hidden)
        return fmt::format("it ignores head_dim and builds heads of {}, not {}", a.hidden / a.heads, a.headDim);
    if (a.hybrid && !isNemotronHOfNemo(a))
        return "it knows only NVIDIA's own sizes of Nemotron-H, and picks one by the size in the name, such as 8B";
    return "";
}

std::string importLimitOfBridge(const Architecture& a) {
    const std::string method = quantizationOf(a);
    const bool dequantizes = (a.mla && method == "fp8") || (a.family == "gpt_oss" && method == "mxfp4");
    if (!method.empty() && !dequantizes)
        return quantizedLimit(method);
    if (a.tiedEmbeddings && (a.mla || a.family == "gpt_oss"))
        return "it ignores tie_word_embeddings in this family";
    if (a.family == "gpt_oss" && method.empty() && a.hidden == 2 * a.expertFfn)
        return "it leaves the experts' first matrix transposed when that is square";
    return "";
}

} // namespace

std::string findBuildLimit(const Architecture& architecture, Target target) {
    const Architecture filled = withFamilyValues(architecture);
    if (std::string limit = buildLimitOfBoth(filled); !limit.empty())
        return limit;
    return target == Target::Nemo2 ? buildLimitOfNemo(filled) : buildLimitOfBridge(filled);
}

std::string findImportLimit(const Architecture& architecture, Target target) {
    if (std::string limit = importLimitOfBoth(architecture); !limit.empty())
        return limit;
    return target == Target::Nemo2 ? importLimitOfNemo(architecture) : importLimitOfBridge(architecture);
}

} // namespace meshplan
