#include "model/catalog/architecture.h"

#include "model/base/errors.h"

namespace meshplan {
namespace {

// These limits keep every parameter count within 63 bits.
constexpr int maxLayers = 2048;
constexpr int maxWidth = 131072;
constexpr int maxFfn = 524288;
constexpr int maxHeads = 4096;

std::vector<int> wholeNumbers(const Json& value, int low, int high) {
    const Json list = value.is_string() ? Json(words(plainText(value), "[], ")) : value;
    const Field number{.kind = Kind::Integer, .low = double(low), .high = double(high)};
    std::vector<int> numbers;
    for (const Json& item : list)
        numbers.push_back(number.coerce(plainText(item).empty() ? Json("nothing") : item).get<int>());
    return numbers;
}

} // namespace

template <>
struct Codec<std::vector<int>> {
    static constexpr Kind kind = Kind::Any;
    static Json encode(const std::vector<int>& value) { return value; }
    static std::vector<int> decode(const Json& value) { return wholeNumbers(value, -1, 1 << 25); }
};

template <>
struct Codec<LayerFrequency> {
    static constexpr Kind kind = Kind::Any;
    static Json encode(const LayerFrequency& value) {
        return value.marks.empty() ? Json(value.every) : Json(value.marks);
    }
    static LayerFrequency decode(const Json& value) {
        if (value.is_number() || (value.is_string() && toNumber<double>(plainText(value))))
            return {.every = wholeNumbers(value, 1, maxLayers).front()};
        return {.marks = wholeNumbers(value, 0, 1)};
    }
};

namespace {

using A = Architecture;

/// Makes an absent value show as the one that withFamilyValues() gives.
Field byFamily(Field entry) {
    entry.absent = "the family's";
    entry.effective = [get = entry.get](const void* owner) {
        const Architecture filled = withFamilyValues(*static_cast<const Architecture*>(owner));
        return get(&filled);
    };
    return entry;
}

std::vector<Field> sizeFields() {
    return {
        field("num_layers", &A::layers, "Layers", "Decoder layers, without MTP layers.").range(0, maxLayers),
        field("hidden_size", &A::hidden, "Hidden size",
              "Width of the residual stream. Weights grow with its square, and activations in step with it.")
            .range(0, maxWidth),
        field("ffn_hidden_size", &A::ffn, "MLP size", "Inner width of a dense MLP; 0 means 4 x hidden.")
            .range(0, maxFfn),
        field("num_attention_heads", &A::heads, "Heads", "Attention heads in each layer. tp must divide them.")
            .range(0, maxHeads),
        field("num_query_groups", &A::queryGroups, "Query groups", "Key and value heads; 0 means one for each head.")
            .range(0, maxHeads),
        field("kv_channels", &A::headDim, "Head size", "Width of one head; 0 means hidden / heads.").range(0, 4096),
        field("vocab_size", &A::vocab, "Vocabulary",
              "Distinct tokens, before padding. It sizes the embedding and the logits.")
            .range(0, 1 << 24),
        field("make_vocab_size_divisible_by", &A::vocabMultiple, "Vocabulary multiple",
              "The vocabulary is padded to a multiple of this times tp.")
            .range(1, 65536),
        field("fixed_vocab", &A::fixedVocab, "Unpadded vocabulary",
              "Use the vocabulary exactly as it is, as Llama 4 and Qwen do."),
        field("seq_length", &A::seqLength, "Sequence length", "The default for the plan's seq_len.").range(1, 1 << 25),
        field("share_embeddings_and_output_weights", &A::tiedEmbeddings, "Tied embeddings",
              "The output layer reuses the embedding matrix."),
        field("hf_id", &A::hfId, "Hugging Face name",
              "Where the weights and tokenizer come from: a repository, or a folder on the cluster."),
        field("hf_tokenizer_only", &A::hfTokenizerOnly, "Tokenizer only",
              "hf_id names another model, whose tokenizer fits this one but whose weights do not."),
        field("hf_quantization", &A::hfQuantization, "Quantized weights",
              "The method with which the weights at hf_id are quantized, such as fp8; empty if they are not."),
        field("family", &A::family, "Family",
              "The Hugging Face model_type. It picks the NeMo model class that can import the weights."),
    };
}

std::vector<Field> layerFields() {
    return {
        field("gated_linear_unit", &A::gated, "Gated MLP", "The MLP has a gate, as in SwiGLU."),
        field("activation_func", &A::activation, "Activation", "The function between the two matrices of each MLP.")
            .oneOf({"silu", "gelu", "squared_relu", "quick_gelu"}),
        field("normalization", &A::normalization, "Norm", "LayerNorm has a bias; RMSNorm has none.")
            .oneOf({"RMSNorm", "LayerNorm"}),
        field("layernorm_epsilon", &A::normEpsilon, "Norm epsilon",
              "Added to the variance in each norm, so that it never divides by zero.")
            .range(0, 1),
        field("layernorm_zero_centered_gamma", &A::zeroCenteredGamma, "Zero-centred gain", "Norms scale by 1 + gamma."),
        field("add_bias_linear", &A::linearBias, "Biases", "Every linear layer has a bias."),
        field("add_qkv_bias", &A::qkvBias, "QKV bias", "The QKV projection alone has a bias."),
        field("hidden_dropout", &A::hiddenDropout, "Hidden dropout", "Dropout after each block; it keeps a mask.")
            .range(0, 1),
        field("init_method_std", &A::initStd, "Initial deviation", "The standard deviation of random first weights.")
            .range(0, 1)
            .follows("the base's recipe, else 0.02"),
        field("mtp_num_layers", &A::mtpLayers, "MTP layers", "Multi-token prediction layers after the decoder.")
            .range(0, 16),
        field("mtp_use_repeated_layer", &A::mtpRepeated, "Shared MTP weights",
              "All MTP layers use one set of weights."),
    };
}

std::vector<Field> attentionFields() {
    return {
        field("attention_dropout", &A::attentionDropout, "Attention dropout", "Dropout on the attention weights.")
            .range(0, 1),
        field("qk_layernorm", &A::qkNorm, "QK norm", "Queries and keys pass through a learned norm."),
        field("qk_l2_norm", &A::qkL2Norm, "QK L2 norm", "Queries and keys are scaled to unit length."),
        field("position_embedding_type", &A::positions, "Positions",
              "How the model learns a token's place: by rotating queries and keys, or from a table.")
            .oneOf({"rope", "learned_absolute", "none", "yarn"}),
        field("rotary_percent", &A::rotaryPercent, "Rotary share", "The share of each head that is rotated.")
            .range(0, 1),
        field("rotary_base", &A::rotaryBase, "Rotary base",
              "The theta of the rotary frequencies. Longer contexts take a larger one.")
            .range(1, 1e12)
            .withMagnitudes(),
        field("rope_scaling_factor", &A::ropeScaling, "Rotary scaling",
              "Llama 3.1 or YaRN context extension; 0 is none.")
            .range(0, 4096),
        field("attention_chunk_size", &A::attentionChunk, "Attention chunk",
              "Layers with positions attend within chunks of this length."),
        field("nope_layer_interval", &A::nopeInterval, "Full layer every",
              "Every n-th layer has no positions and no chunks.")
            .range(0, maxLayers),
        field("window_size", &A::window, "Window",
              "The tokens seen [before, after] each token: [127, 0] is a sliding_window of 128."),
        field("window_attn_skip_freq", &A::windowSkip, "Unwindowed layer every",
              "Every n-th layer attends without the window.")
            .range(0, maxLayers),
        field("softmax_type", &A::softmax, "Softmax", "learnable adds a sink to each head.")
            .oneOf({"vanilla", "learnable"}),
        field("multi_latent_attention", &A::mla, "Latent attention",
              "DeepSeek's MLA: queries, keys and values pass through narrow bottlenecks."),
        field("q_lora_rank", &A::qRank, "Query rank", "MLA's query bottleneck; 0 is none.").range(0, maxWidth),
        field("kv_lora_rank", &A::kvRank, "KV rank", "MLA's key and value bottleneck.").range(0, maxWidth),
        field("qk_head_dim", &A::qkDim, "QK size", "MLA's head width without the rotary part.").range(0, 4096),
        field("qk_pos_emb_head_dim", &A::ropeDim, "Rotary size",
              "The part of each MLA head that carries the rotary position.")
            .range(0, 4096),
        field("v_head_dim", &A::vDim, "Value size",
              "The width of each MLA head's values, which may differ from its keys'.")
            .range(0, 4096),
    };
}

std::vector<Field> rotaryScalingFields() {
    return {
        byFamily(field("original_max_position_embeddings", &A::originalContext, "Original context",
                       "The context length that rope_scaling_factor extends.")
                     .range(1, 1 << 25)),
        byFamily(field("low_freq_factor", &A::lowFrequencyFactor, "Low frequency",
                       "Llama 3.1 scaling: waves longer than the original context over this are scaled in full.")
                     .range(1e-3, 4096)),
        byFamily(field("high_freq_factor", &A::highFrequencyFactor, "High frequency",
                       "Llama 3.1 scaling: waves shorter than the original context over this are not scaled.")
                     .range(1e-3, 4096)),
        byFamily(field("beta_fast", &A::betaFast, "Fast turns",
                       "YaRN: waves that turn more often than this in the original context are not scaled.")
                     .range(1e-3, 4096)),
        byFamily(field("beta_slow", &A::betaSlow, "Slow turns",
                       "YaRN: waves that turn less often than this in the original context are scaled in full.")
                     .range(1e-3, 4096)),
        byFamily(field("mscale", &A::mscale, "Rotary gain", "YaRN: how much the rotated part of each head is raised.")
                     .range(0, 100)),
        byFamily(field("mscale_all_dim", &A::mscaleAllDim, "Softmax gain",
                       "YaRN: the part of mscale that MLA moves into the softmax scale.")
                     .range(0, 100)),
        byFamily(field("yarn_correction_range_round_to_int", &A::yarnRounds, "Whole YaRN range",
                       "YaRN's blend starts and ends at whole dimensions, as it always does with MLA.")),
    };
}

std::vector<Field> expertFields() {
    return {
        field("num_moe_experts", &A::experts, "Experts", "Routed experts in an MoE layer; 0 is a dense model.")
            .range(0, 8192),
        field("moe_router_topk", &A::topK, "Experts per token", "How many experts each token visits; 0 means 2.")
            .range(0, 8192),
        field("moe_ffn_hidden_size", &A::expertFfn, "Expert size", "Inner width of an expert; 0 means the MLP size.")
            .range(0, maxFfn),
        field("moe_shared_expert_intermediate_size", &A::sharedFfn, "Shared expert size",
              "Inner width of the expert that every token visits.")
            .range(0, maxFfn),
        field("moe_latent_size", &A::expertLatent, "Expert input size",
              "Tokens are projected to this width before the experts.")
            .range(0, maxWidth),
        field("moe_layer_freq", &A::moeLayers, "MoE layers", "n for every n-th layer, or a 0 or 1 for each layer."),
        field("moe_router_score_function", &A::routerScore, "Router score", "How router outputs become weights.")
            .oneOf({"softmax", "sigmoid"}),
        field("moe_router_num_groups", &A::routerGroups, "Router groups",
              "The router first picks among this many groups of experts, which limits how far a token travels.")
            .range(0, 8192),
        field("moe_router_group_topk", &A::routerGroupTopK, "Groups per token", "How many groups a token may reach.")
            .range(0, 8192),
        field("moe_router_topk_scaling_factor", &A::routerScaling, "Router scaling",
              "Multiplies the routing weights; 0 is none.")
            .range(0, 1000),
        byFamily(field("moe_router_load_balancing_type", &A::balancing, "Load balancing",
                       "The loss that spreads tokens over the experts: for a micro-batch, or for each sequence.")
                     .oneOf({"aux_loss", "seq_aux_loss", "none"})),
        byFamily(field("moe_aux_loss_coeff", &A::auxLossCoefficient, "Balancing weight",
                       "The weight of the balancing loss of each MoE layer.")
                     .range(0, 100)),
        byFamily(field("moe_router_enable_expert_bias", &A::expertBias, "Expert bias",
                       "A bias for each expert steers a sigmoid router towards even loads, as in DeepSeek-V3.")),
        byFamily(field("moe_router_pre_softmax", &A::preSoftmax, "Softmax first",
                       "The softmax covers all experts, so the weights of the chosen ones sum to less than 1.")),
        byFamily(field("moe_router_dtype", &A::routerPrecision, "Router precision",
                       "A higher precision than the model's for the router's scores.")
                     .oneOf({"fp32", "fp64"})),
        byFamily(field("moe_shared_expert_gate", &A::sharedGate, "Shared expert gate",
                       "A learned gate weighs the shared expert's output, as in Qwen2-MoE.")),
        field("moe_grouped_gemm", &A::groupedGemm, "Grouped GEMM", "All local experts run as one grouped product."),
        field("moe_token_dispatcher_type", &A::dispatcher, "Recipe's dispatcher",
              "For information: the plan's moe_dispatcher decides."),
    };
}

std::vector<Field> mambaFields() {
    constexpr std::string_view letters = R"(\A[M*E-]+\z)";
    constexpr std::string_view meaning = "letters M, *, - and E";
    return {
        field("is_hybrid_model", &A::hybrid, "Hybrid",
              "The model mixes Mamba with other layers. A layer pattern turns this on."),
        field("hybrid_override_pattern", &A::pattern, "Layer pattern",
              "A letter for each layer: M Mamba, * attention, - MLP, E MoE.")
            .matching(letters, meaning),
        field("mtp_hybrid_override_pattern", &A::mtpPattern, "MTP pattern", "The layers of one MTP block.")
            .matching(letters, meaning),
        field("mamba_state_dim", &A::mambaState, "State size", "Mamba's state for each head.").range(1, 4096),
        field("mamba_head_dim", &A::mambaHeadDim, "Mamba head size", "Width of one Mamba head.").range(1, 4096),
        field("mamba_num_groups", &A::mambaGroups, "Mamba groups",
              "Groups of Mamba heads that share their B and C projections. tp must divide them.")
            .range(1, maxHeads),
        field("mamba_num_heads", &A::mambaHeads, "Mamba heads", "0 means an inner width of 2 x hidden.")
            .range(0, 1 << 18),
    };
}

std::vector<Field> visionFields() {
    return {
        field("vision_num_layers", &A::visionLayers, "Tower layers", "Layers of the vision tower; 0 is a text model.")
            .range(0, maxLayers),
        field("vision_hidden_size", &A::visionHidden, "Tower width", "The width of the vision tower's residual stream.")
            .range(0, maxWidth),
        field("vision_ffn_hidden_size", &A::visionFfn, "Tower MLP size",
              "The inner width of each MLP in the vision tower.")
            .range(0, maxFfn),
        field("vision_num_attention_heads", &A::visionHeads, "Tower heads",
              "Attention heads in each layer of the vision tower.")
            .range(0, maxHeads),
        field("vision_patches", &A::visionPatches, "Patches", "Image patches in one sample.").range(0, 1 << 20),
        field("vision_gated_linear_unit", &A::visionGated, "Gated tower MLP", "The tower's MLP has a gate."),
        field("vision_frozen", &A::visionFrozen, "Frozen tower",
              "The vision tower is not trained, so it keeps no gradients or optimizer state."),
    };
}

void require(bool present, std::string_view key) {
    if (!present)
        throw InputError("the architecture needs {}", key);
}

void fillAbsent(int& size, int value) {
    if (size == 0)
        size = value;
}

} // namespace

const Table<Architecture>& architectureTable() {
    static const Table<Architecture> table({{"Size", sizeFields()},
                                            {"Layers", layerFields()},
                                            {"Attention", attentionFields()},
                                            {"Rotary scaling", rotaryScalingFields()},
                                            {"Experts", expertFields()},
                                            {"Mamba", mambaFields()},
                                            {"Vision", visionFields()}});
    return table;
}

Architecture completed(Architecture architecture) {

    fillAbsent(architecture.layers, std::min(int(architecture.pattern.size()), maxLayers));
    require(architecture.layers > 0, "num_layers");
    require(architecture.hidden > 0, "hidden_size");
    require(architecture.heads > 0, "num_attention_heads");
    require(architecture.vocab > 0, "vocab_size");
    fillAbsent(architecture.ffn, 4 * architecture.hidden);
    fillAbsent(architecture.queryGroups, architecture.heads);
    fillAbsent(architecture.headDim, std::clamp(architecture.hidden / architecture.heads, 1, 4096));
    if (architecture.experts > 0) {
        fillAbsent(architecture.topK, 2);
        fillAbsent(architecture.expertFfn, architecture.ffn);
    }
    if (architecture.mla)
        require(architecture.kvRank > 0 && architecture.qkDim > 0 && architecture.vDim > 0,
                "kv_lora_rank, qk_head_dim and v_head_dim for latent attention");
    architecture.hybrid = !architecture.pattern.empty();
    if (architecture.hybrid) {
        if (std::ssize(architecture.pattern) != architecture.layers)
            throw InputError("hybrid_override_pattern has {} letters, but num_layers is {}",
                             architecture.pattern.size(), architecture.layers);
        require(architecture.experts > 0 || !architecture.pattern.contains('E'),
                "num_moe_experts for the E layers of its pattern");
        fillAbsent(architecture.mambaHeads, std::max(1, 2 * architecture.hidden / architecture.mambaHeadDim));
    }
    require(architecture.experts > 0 || !architecture.mtpPattern.contains('E'),
            "num_moe_experts for the E layers of its pattern");
    if (architecture.visionLayers > 0)
        require(architecture.visionHidden > 0 && architecture.visionFfn > 0 && architecture.visionHeads > 0,
                "the vision tower's widths and heads");
    return architecture;
}

Strings shapeDifferences(const Architecture& model, const Architecture& weights) {
    Strings keys;
    for (const char* key : {"num_layers",
                            "hidden_size",
                            "ffn_hidden_size",
                            "num_attention_heads",
                            "num_query_groups",
                            "kv_channels",
                            "vocab_size",
                            "share_embeddings_and_output_weights",
                            "gated_linear_unit",
                            "normalization",
                            "layernorm_zero_centered_gamma",
                            "add_bias_linear",
                            "add_qkv_bias",
                            "qk_layernorm",
                            "softmax_type",
                            "multi_latent_attention",
                            "q_lora_rank",
                            "kv_lora_rank",
                            "qk_head_dim",
                            "qk_pos_emb_head_dim",
                            "v_head_dim",
                            "num_moe_experts",
                            "moe_ffn_hidden_size",
                            "moe_shared_expert_intermediate_size",
                            "moe_latent_size",
                            "moe_layer_freq",
                            "moe_router_enable_expert_bias",
                            "moe_shared_expert_gate",
                            "hybrid_override_pattern",
                            "mamba_state_dim",
                            "mamba_head_dim",
                            "mamba_num_groups",
                            "mamba_num_heads"})
        if (architectureTable().effective(model, key) != architectureTable().effective(weights, key))
            keys.emplace_back(key);
    if ((model.positions == Positions::Learned) != (weights.positions == Positions::Learned))
        keys.emplace_back("position_embedding_type");
    if (model.mtpLayers > weights.mtpLayers && !weights.mtpRepeated)
        keys.emplace_back("mtp_num_layers");
    return keys;
}

} // namespace meshplan
