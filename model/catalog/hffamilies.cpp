// What each family's config means, by the modelling code of transformers 5.12. Defaults, and fields that are fixed or
// harmless, are in resources/catalog/huggingface.json.
#include "model/base/errors.h"
#include "model/catalog/hfconfig.h"

namespace meshplan {
namespace {

void readSizes(HfConfig& config, Architecture& architecture) {
    config.need({"hidden_size", "intermediate_size", "num_attention_heads", "vocab_size"});
    config.copy(architecture, {{"num_layers", "num_hidden_layers"},
                               {"hidden_size", "hidden_size"},
                               {"ffn_hidden_size", "intermediate_size"},
                               {"num_attention_heads", "num_attention_heads"},
                               {"num_query_groups", "num_key_value_heads"},
                               {"kv_channels", "head_dim"},
                               {"vocab_size", "vocab_size"},
                               {"share_embeddings_and_output_weights", "tie_word_embeddings"},
                               {"attention_dropout", "attention_dropout"},
                               {"init_method_std", "initializer_range"}});
    // The longest context is for inference; training starts at no more than 8,192 tokens.
    const int longestContext = config.number("max_position_embeddings");
    architecture.seqLength = config.states("max_position_embeddings") ? std::clamp(longestContext, 1, 8192) : 4096;
    config.refuseIf(config.states("block_configs"), "block_configs", "it has a different shape for each layer");
}

void readYarn(HfConfig& rope, Architecture& architecture) {
    rope.copy(architecture, {{"beta_fast", "beta_fast"}, {"beta_slow", "beta_slow"}});
    architecture.yarnRounds = rope.flag("truncate");
    const double mscale = rope.real("mscale");
    const double allDim = rope.real("mscale_all_dim");
    // With only one of the two, transformers and DeepSeek's own code compute different things.
    rope.refuseIf(allDim == 0 && mscale != 0 && mscale != 1, "mscale", "it needs mscale_all_dim beside it");
    rope.refuseIf(allDim != 0 && mscale == 0, "mscale_all_dim", "it needs mscale beside it");
    architectureTable().set(architecture, "mscale", allDim == 0 ? 1 : mscale);
    architectureTable().set(architecture, "mscale_all_dim", allDim);
}

void readRotary(HfConfig& config, Architecture& architecture) {
    config.copy(architecture, {{"rotary_base", "rope_theta"}});
    // transformers 5 writes rope_parameters, and still lets the older key overrule it.
    const bool older = config.states("rope_scaling");
    config.value("rope_parameters");
    HfConfig rope = config.part(older ? "rope_scaling" : "rope_parameters", huggingFaceTables().at("rope"));
    rope.copy(architecture, {{"rotary_base", "rope_theta"}});
    const std::string typeKey = rope.states("rope_type") || !rope.states("type") ? "rope_type" : "type";
    if (rope.text(typeKey) != "default") {
        const std::string possible = architecture.usesYarn() ? "yarn" : "llama3";
        rope.refuseIf(
            rope.text(typeKey) != possible, typeKey,
            fmt::format("it has {} rotary scaling, and this family can only have {}", rope.text(typeKey), possible));
        rope.need({"factor"});
        config.copy(architecture, {{"original_max_position_embeddings", "max_position_embeddings"}});
        rope.copy(architecture, {{"rope_scaling_factor", "factor"},
                                 {"original_max_position_embeddings", "original_max_position_embeddings"}});
        if (architecture.usesYarn())
            readYarn(rope, architecture);
        else
            rope.copy(architecture, {{"low_freq_factor", "low_freq_factor"}, {"high_freq_factor", "high_freq_factor"}});
    }
    rope.finish();
}

/// What all families but Nemotron-H share: RMSNorm, a gated MLP and rotary positions.
void readTransformer(HfConfig& config, Architecture& architecture) {
    config.need({"num_hidden_layers"});
    readSizes(config, architecture);
    config.copy(architecture, {{"layernorm_epsilon", "rms_norm_eps"}});
    architecture.gated = true;
    const std::string activation = config.text("hidden_act");
    config.refuseIf(!activation.empty() && activation != "silu" && activation != "swish", "hidden_act",
                    fmt::format("it has the activation {}, and this family can only have silu", activation));
    readRotary(config, architecture);
}

/// Hugging Face counts the token itself into the window, and Megatron only those before it.
void readWindow(HfConfig& config, Architecture& architecture) {
    const int tokens = config.number("sliding_window");
    config.refuseIf(tokens == 1, "sliding_window", "a window needs at least two tokens");
    if (tokens > 0)
        within("sliding_window", [&] { architectureTable().set(architecture, "window_size", {tokens - 1, 0}); });
}

/// Refuses a list with an entry for each layer, unless it only repeats what `expected` says of that layer.
template <typename Expected>
void expectForEachLayer(HfConfig& config, const std::string& key, Expected expected, std::string_view reason) {
    int layer = 0;
    for (const Json& entry : config.value(key))
        config.refuseIf(entry != Json(expected(layer++)), key, reason);
}

bool namesLayer(const Json& list, int layer) {
    return std::ranges::find(list, Json(layer)) != list.end();
}

template <typename IsMoe>
void markMoeLayers(Architecture& architecture, IsMoe isMoe) {
    for (int layer = 0; layer < architecture.layers; ++layer)
        architecture.moeLayers.marks.push_back(isMoe(layer) ? 1 : 0);
    if (!std::ranges::contains(architecture.moeLayers.marks, 0))
        architecture.moeLayers = {};
}

/// The experts of Mixtral, Qwen, gpt-oss and Llama 4, whose number has two spellings.
void readExperts(HfConfig& config, Architecture& architecture) {
    if (!config.states("num_experts") && !config.states("num_local_experts"))
        config.need({architecture.family.starts_with("qwen") ? "num_experts" : "num_local_experts"});
    config.copy(architecture, {{"num_moe_experts", "num_experts"},
                               {"num_moe_experts", "num_local_experts"},
                               {"moe_router_topk", "num_experts_per_tok"},
                               {"moe_aux_loss_coeff", "router_aux_loss_coef"}});
}

/// Megatron does not scale the weight of a token's only expert to 1, which would leave the router no gradient.
void refuseOneNormalizedExpert(HfConfig& config, const Architecture& architecture) {
    config.refuseIf(architecture.topK == 1, "num_experts_per_tok",
                    "Megatron cannot normalize the weight of a single expert");
}

/// The router of DeepSeek-V3 and Nemotron.
void readSigmoidExperts(HfConfig& config, Architecture& architecture) {
    config.copy(architecture, {{"num_moe_experts", "n_routed_experts"},
                               {"moe_router_topk", "num_experts_per_tok"},
                               {"moe_ffn_hidden_size", "moe_intermediate_size"},
                               {"moe_router_num_groups", "n_group"},
                               {"moe_router_group_topk", "topk_group"},
                               {"moe_router_topk_scaling_factor", "routed_scaling_factor"},
                               {"moe_aux_loss_coeff", "router_aux_loss_coef"},
                               {"moe_aux_loss_coeff", "aux_loss_alpha"}});
    architecture.routerScore = RouterScore::Sigmoid;
    if (config.flag("norm_topk_prob"))
        refuseOneNormalizedExpert(config, architecture);
    else
        config.refuseIf(architecture.topK > 1, "norm_topk_prob",
                        "Megatron always normalizes the weights of a sigmoid router");
}

void readLlama(HfConfig& config, Architecture& architecture) {
    readTransformer(config, architecture);
    architecture.linearBias = config.flag("mlp_bias");
    config.refuseIf(config.flag("attention_bias") != architecture.linearBias,
                    architecture.linearBias ? "mlp_bias" : "attention_bias",
                    "it has biases in only one of attention and MLP");
}

void readMistral(HfConfig& config, Architecture& architecture) {
    readTransformer(config, architecture);
    readWindow(config, architecture);
    const char* type = architecture.window.empty() ? "full_attention" : "sliding_attention";
    expectForEachLayer(config, "layer_types", [&](int) { return type; }, "sliding_window applies to all layers");
}

void readMixtral(HfConfig& config, Architecture& architecture) {
    readMistral(config, architecture);
    readExperts(config, architecture);
    refuseOneNormalizedExpert(config, architecture);
}

void readLlama4(HfConfig& config, Architecture& architecture) {
    config.need({"intermediate_size_mlp"});
    readTransformer(config, architecture);
    readExperts(config, architecture);
    config.refuseIf(architecture.topK != 1, "num_experts_per_tok", "Megatron can weigh the input of only one expert");
    architecture.expertFfn = architecture.sharedFfn = architecture.ffn;
    config.copy(architecture, {{"ffn_hidden_size", "intermediate_size_mlp"},
                               {"attention_chunk_size", "attention_chunk_size"},
                               {"nope_layer_interval", "no_rope_layer_interval"},
                               {"qk_l2_norm", "use_qk_norm"}});
    config.refuseIf(architecture.attentionChunk == 0, "attention_chunk_size",
                    "layers with positions need a chunk length");
    config.refuseIf(architecture.nopeInterval == 0, "no_rope_layer_interval", "it has to be at least 1");
    architecture.routerScore = RouterScore::Sigmoid;
    architecture.fixedVocab = true;
    const auto rotates = [&](int layer) { return (layer + 1) % architecture.nopeInterval != 0; };
    constexpr std::string_view irregular = "the layers have to follow no_rope_layer_interval";
    expectForEachLayer(config, "no_rope_layers", [&](int layer) { return int(rotates(layer)); }, irregular);
    expectForEachLayer(
        config, "layer_types", [&](int layer) { return rotates(layer) ? "chunked_attention" : "full_attention"; },
        irregular);
    const int step = std::max(1, config.number("interleave_moe_layer_step"));
    const Json listed = config.value("moe_layers");
    markMoeLayers(architecture,
                  [&](int layer) { return listed.is_null() ? (layer + 1) % step == 0 : namesLayer(listed, layer); });
}

/// Qwen3-MoE puts its window on all layers, Qwen2-MoE on every other, and the dense models on the upper ones.
void readQwenWindow(HfConfig& config, Architecture& architecture) {
    const int fullLayers = architecture.family == "qwen3_moe" ? 0 : config.number("max_window_layers");
    const bool hasLength = config.number("sliding_window") > 0;
    if (config.flag("use_sliding_window") && hasLength) {
        config.refuseIf(architecture.family == "qwen2_moe", "use_sliding_window",
                        "it has a sliding window on some layers alone");
        config.refuseIf(fullLayers > 0 && fullLayers < architecture.layers, "use_sliding_window",
                        "it has a sliding window on its upper layers alone");
        if (fullLayers == 0)
            readWindow(config, architecture);
    }
    const char* type = architecture.window.empty() ? "full_attention" : "sliding_attention";
    expectForEachLayer(config, "layer_types", [&](int) { return type; }, "a window has to be on all layers or none");
}

void readQwen(HfConfig& config, Architecture& architecture) {
    readTransformer(config, architecture);
    readQwenWindow(config, architecture);
    architecture.qkNorm = architecture.family.starts_with("qwen3");
    architecture.qkvBias = !architecture.qkNorm;
    architecture.fixedVocab = true;
}

void readQwenMoe(HfConfig& config, Architecture& architecture) {
    readQwen(config, architecture);
    readExperts(config, architecture);
    config.copy(architecture, {{"moe_ffn_hidden_size", "moe_intermediate_size"}});
    architecture.preSoftmax = !config.flag("norm_topk_prob");
    if (config.flag("norm_topk_prob"))
        refuseOneNormalizedExpert(config, architecture);
    const int step = std::max(1, config.number("decoder_sparse_step"));
    const Json dense = config.value("mlp_only_layers");
    markMoeLayers(architecture, [&](int layer) { return (layer + 1) % step == 0 && !namesLayer(dense, layer); });
}

void readQwen2Moe(HfConfig& config, Architecture& architecture) {
    readQwenMoe(config, architecture);
    config.copy(architecture, {{"moe_shared_expert_intermediate_size", "shared_expert_intermediate_size"},
                               {"add_qkv_bias", "qkv_bias"}});
}

void readDeepSeek(HfConfig& config, Architecture& architecture) {
    config.need({"n_routed_experts", "moe_intermediate_size"});
    config.refuseIf(config.number("index_topk") > 0, "index_topk", "it has sparse attention");
    architecture.mla = architecture.qkNorm = true;
    readTransformer(config, architecture);
    readSigmoidExperts(config, architecture);
    config.copy(architecture, {{"q_lora_rank", "q_lora_rank"},
                               {"kv_lora_rank", "kv_lora_rank"},
                               {"qk_head_dim", "qk_nope_head_dim"},
                               {"qk_pos_emb_head_dim", "qk_rope_head_dim"},
                               {"v_head_dim", "v_head_dim"},
                               {"kv_channels", "v_head_dim"},
                               {"mtp_num_layers", "num_nextn_predict_layers"}});
    if (!config.flag("seq_aux"))
        architecture.balancing = Balancing::AuxLoss;
    architecture.seqLength = 4096;
    architecture.vocabMultiple = 1280;
    architectureTable().set(architecture, "moe_shared_expert_intermediate_size",
                            1.0 * config.number("n_shared_experts") * architecture.expertFfn);
    const int step = std::max(1, config.number("moe_layer_freq"));
    const int dense = config.number("first_k_dense_replace");
    markMoeLayers(architecture, [&](int layer) { return layer >= dense && layer % step == 0; });
}

void readGptOss(HfConfig& config, Architecture& architecture) {
    architecture.positions = Positions::Yarn;
    readTransformer(config, architecture);
    readWindow(config, architecture);
    readExperts(config, architecture);
    refuseOneNormalizedExpert(config, architecture);
    // The published configs say 0.9, for a loss that they leave off. In each layer it would outweigh the model's own.
    if (architecture.auxLossCoefficient == 0.9)
        architecture.auxLossCoefficient.reset();
    architecture.linearBias = architecture.fixedVocab = true;
    architecture.activation = Activation::QuickGelu;
    architecture.softmax = Softmax::Learnable;
    architecture.windowSkip = 2;
    expectForEachLayer(
        config, "layer_types", [](int layer) { return layer % 2 == 0 ? "sliding_attention" : "full_attention"; },
        "it has window layers that do not alternate");
}

/// A hybrid's layers, which transformers 5 lists by name and earlier configs spell as letters.
void readPattern(HfConfig& config, Architecture& architecture, const char* patternKey, const std::string& listKey) {
    static const Json letters = {{"mamba", "M"}, {"attention", "*"}, {"mlp", "-"}, {"moe", "E"}};
    config.copy(architecture, {{patternKey, patternKey}});
    std::string pattern;
    for (const Json& name : config.value(listKey)) {
        config.refuseIf(!letters.contains(plainText(name)), listKey, "a layer is mamba, attention, mlp or moe");
        pattern += plainText(letters.at(plainText(name)));
    }
    if (!pattern.empty())
        architectureTable().set(architecture, patternKey, pattern);
}

/// Configs spell "no upper limit" as Infinity, as a map that holds that word, or as a huge number.
bool clampsTimeStep(const Json& limits) {
    if (limits.is_null())
        return false;
    constexpr double huge = 1e9;
    return !limits.is_array() || limits.size() != 2 || limits[0] != 0 || (limits[1].is_number() && limits[1] < huge);
}

void readNemotronH(HfConfig& config, Architecture& architecture) {
    if (!config.states("layers_block_type"))
        config.need({"hybrid_override_pattern"});
    readSizes(config, architecture);
    readPattern(config, architecture, "hybrid_override_pattern", "layers_block_type");
    if (!config.states("head_dim"))
        config.copy(architecture, {{"kv_channels", "attention_head_dim"}});
    config.copy(architecture, {{"mamba_state_dim", "ssm_state_size"},
                               {"mamba_head_dim", "mamba_head_dim"},
                               {"mamba_num_groups", "n_groups"},
                               {"mamba_num_heads", "mamba_num_heads"},
                               {"layernorm_epsilon", "layer_norm_epsilon"},
                               {"hidden_dropout", "hidden_dropout"},
                               {"mtp_num_layers", "num_nextn_predict_layers"}});
    config.refuseIf(clampsTimeStep(config.value("time_step_limit")), "time_step_limit",
                    "Megatron does not clamp Mamba's time step");
    if (architecture.mtpLayers > 0) {
        readPattern(config, architecture, "mtp_hybrid_override_pattern", "mtp_layers_block_type");
        architecture.mtpRepeated = config.flag("mtp_use_repeated_layer");
    }
    if ((architecture.pattern + architecture.mtpPattern).contains('E')) {
        readSigmoidExperts(config, architecture);
        config.copy(architecture, {{"moe_latent_size", "moe_latent_size"},
                                   {"moe_shared_expert_intermediate_size", "moe_shared_expert_intermediate_size"}});
    }
    architecture.activation = Activation::SquaredRelu;
    architecture.positions = Positions::None;
}

} // namespace

Architecture readFamily(const std::string& family, HfConfig& config) {
    static const std::map<std::string, void (*)(HfConfig&, Architecture&)> readers{
        {"llama", readLlama},     {"llama4", readLlama4},       {"mistral", readMistral},
        {"mixtral", readMixtral}, {"qwen2", readQwen},          {"qwen2_moe", readQwen2Moe},
        {"qwen3", readQwen},      {"qwen3_moe", readQwenMoe},   {"deepseek_v3", readDeepSeek},
        {"gpt_oss", readGptOss},  {"nemotron_h", readNemotronH}};
    Architecture architecture{.family = family};
    readers.at(family)(config, architecture);
    config.finish();
    return completed(architecture);
}

} // namespace meshplan
