#include "model/catalog/huggingface.h"

#include "model/base/errors.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

/// Reads one config into one architecture.
class Importer {
public:
    explicit Importer(const Json& config) : m_config(config) {}

    Architecture run(const std::string& type) {
        static const std::map<std::string, void (Importer::*)()> families{
            {"llama", &Importer::llama},          {"llama4_text", &Importer::llama4},
            {"mistral", &Importer::mistral},      {"mixtral", &Importer::mixtral},
            {"qwen2", &Importer::qwen},           {"qwen3", &Importer::qwen},
            {"qwen2_moe", &Importer::qwenMoe},    {"qwen3_moe", &Importer::qwenMoe},
            {"deepseek_v3", &Importer::deepseek}, {"kimi_k2", &Importer::deepseek},
            {"gpt_oss", &Importer::gptOss},       {"nemotron_h", &Importer::nemotronH}};
        const auto family = families.find(type);
        if (family == families.end())
            throw InputError(
                "meshplan cannot represent the architecture {} (model_type '{}'). It reads Llama, Llama 4, Mistral, "
                "Mixtral, Qwen 2 and 3, DeepSeek-V3, gpt-oss and Nemotron-H",
                plainText(value("architectures")), type);
        a.family = type == "llama4_text" ? "llama4" : type;
        common();
        (this->*family->second)();
        return completed(a);
    }

private:
    [[nodiscard]] Json value(const std::string& key) const { return m_config.value(key, Json()); }

    [[nodiscard]] Json typed(const std::string& key, Kind kind, const Json& fallback) const {
        const Json found = within(key, [&] { return Field{.kind = kind}.coerce(value(key)); });
        return found.is_null() ? fallback : found;
    }
    [[nodiscard]] int number(const std::string& key, int fallback = 0) const {
        return typed(key, Kind::Integer, fallback);
    }
    [[nodiscard]] bool flag(const std::string& key, bool fallback = false) const {
        return typed(key, Kind::Flag, fallback);
    }

    void copy(std::initializer_list<std::pair<const char*, const char*>> names) {
        for (const auto& name : names)
            if (const Json found = value(name.second); !found.is_null())
                within(name.second, [&] { architectureTable().set(a, name.first, found); });
    }

    void need(std::initializer_list<const char*> keys) const {
        for (const char* key : keys)
            if (plainText(value(key)).empty())
                throw InputError("'{}' is missing", key);
    }

    void refuseIf(bool found, std::string_view feature) const {
        if (found)
            throw InputError("meshplan cannot represent this {} model: it has {}", a.family, feature);
    }

    template <typename IsMoe>
    void markMoeLayers(IsMoe isMoe) {
        for (int layer = 0; layer < a.layers; ++layer)
            a.moeLayers.marks.push_back(isMoe(layer) ? 1 : 0);
        if (std::ranges::count(a.moeLayers.marks, 0) == 0)
            a.moeLayers = {};
    }

    void common() {
        need({"num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "vocab_size"});
        copy({{"num_layers", "num_hidden_layers"},
              {"hidden_size", "hidden_size"},
              {"ffn_hidden_size", "intermediate_size"},
              {"num_attention_heads", "num_attention_heads"},
              {"num_query_groups", "num_key_value_heads"},
              {"kv_channels", "head_dim"},
              {"vocab_size", "vocab_size"},
              {"share_embeddings_and_output_weights", "tie_word_embeddings"},
              {"layernorm_epsilon", "rms_norm_eps"},
              {"attention_dropout", "attention_dropout"},
              {"rotary_base", "rope_theta"},
              {"rotary_percent", "partial_rotary_factor"},
              {"moe_router_topk", "num_experts_per_tok"},
              {"moe_ffn_hidden_size", "moe_intermediate_size"}});
        // The longest context is for inference; training starts at no more than 8,192 tokens.
        a.seqLength = std::clamp(number("max_position_embeddings", 4096), 1, 8192);
        a.gated = true;
        const std::string activation = lowered(trimmed(plainText(value("hidden_act"))));
        refuseIf(!activation.empty() && activation != "silu" && activation != "swish", "the activation " + activation);
        refuseIf(value("block_configs").is_array(), "a different shape for each layer");
        if (const std::string name = plainText(value("_name_or_path")); matches(name, R"(\A\w[\w.-]*/[\w.-]+\z)"))
            a.hfId = name;
        rotary(value("rope_parameters").is_object() ? value("rope_parameters") : value("rope_scaling"));
    }

    void rotary(const Json& rope) {
        if (!rope.is_object())
            return;
        const std::string type = plainText(rope.value("rope_type", rope.value("type", Json("default"))));
        const bool yarnFamily = a.family == "deepseek_v3" || a.family == "kimi_k2" || a.family == "gpt_oss";
        refuseIf(type != "default" && type != (yarnFamily ? "yarn" : "llama3"), type + " rotary scaling");
        if (rope.contains("rope_theta"))
            architectureTable().set(a, "rotary_base", rope["rope_theta"]);
        architectureTable().set(a, "rope_scaling_factor", rope.value("factor", Json()));
    }

    void llama() {
        refuseIf(flag("attention_bias") != flag("mlp_bias"), "biases in only one of attention and MLP");
        a.linearBias = flag("mlp_bias");
    }

    void mistral() {
        if (const int window = number("sliding_window"); window > 0)
            architectureTable().set(a, "window_size", {window, 0});
    }

    void mixtral() {
        need({"num_local_experts"});
        mistral();
        copy({{"num_moe_experts", "num_local_experts"}});
    }

    void llama4() {
        need({"num_local_experts", "intermediate_size_mlp"});
        refuseIf(flag("attention_bias"), "attention biases");
        a.expertFfn = a.sharedFfn = a.ffn;
        copy({{"num_moe_experts", "num_local_experts"},
              {"ffn_hidden_size", "intermediate_size_mlp"},
              {"attention_chunk_size", "attention_chunk_size"},
              {"qk_l2_norm", "use_qk_norm"}});
        a.nopeInterval = 4;
        a.routerScore = RouterScore::Sigmoid;
        a.fixedVocab = true;
        const int step = std::max(1, number("interleave_moe_layer_step"));
        markMoeLayers([&](int layer) { return (layer + 1) % step == 0; });
    }

    void qwen() {
        refuseIf(flag("use_sliding_window") && number("max_window_layers") < a.layers,
                 "a sliding window on its upper layers alone");
        a.qkNorm = a.family.starts_with("qwen3");
        refuseIf(a.qkNorm && flag("attention_bias"), "attention biases");
        a.qkvBias = !a.qkNorm && flag("qkv_bias", true);
        a.fixedVocab = true;
    }

    void qwenMoe() {
        qwen();
        copy({{"num_moe_experts", "num_experts"},
              {"num_moe_experts", "num_local_experts"},
              {"moe_shared_expert_intermediate_size", "shared_expert_intermediate_size"}});
        if (a.experts == 0)
            need({"num_experts"});
        const int step = std::max(1, number("decoder_sparse_step"));
        const Json dense = value("mlp_only_layers");
        markMoeLayers(
            [&](int layer) { return (layer + 1) % step == 0 && std::ranges::find(dense, Json(layer)) == dense.end(); });
    }

    void routedExperts() {
        copy({{"num_moe_experts", "n_routed_experts"},
              {"moe_router_num_groups", "n_group"},
              {"moe_router_group_topk", "topk_group"},
              {"moe_router_topk_scaling_factor", "routed_scaling_factor"},
              {"mtp_num_layers", "num_nextn_predict_layers"}});
        a.routerScore = RouterScore::Sigmoid;
    }

    void deepseek() {
        need({"n_routed_experts", "moe_intermediate_size"});
        refuseIf(number("index_topk") > 0, "sparse attention");
        refuseIf(flag("attention_bias"), "attention biases");
        a.family = "deepseek_v3";
        routedExperts();
        copy({{"q_lora_rank", "q_lora_rank"},
              {"kv_lora_rank", "kv_lora_rank"},
              {"qk_head_dim", "qk_nope_head_dim"},
              {"qk_pos_emb_head_dim", "qk_rope_head_dim"},
              {"v_head_dim", "v_head_dim"},
              {"kv_channels", "v_head_dim"},
              {"moe_router_score_function", "scoring_func"}});
        a.mla = a.qkNorm = true;
        a.seqLength = 4096;
        a.vocabMultiple = 1280;
        architectureTable().set(a, "moe_shared_expert_intermediate_size",
                                1.0 * number("n_shared_experts") * a.expertFfn);
        const int step = std::max(1, number("moe_layer_freq"));
        const int dense = number("first_k_dense_replace");
        markMoeLayers([&](int layer) { return layer >= dense && layer % step == 0; });
    }

    void gptOss() {
        mixtral();
        a.linearBias = a.fixedVocab = true;
        a.activation = Activation::QuickGelu;
        a.positions = Positions::Yarn;
        a.softmax = Softmax::Learnable;
        a.windowSkip = 2;
        int layer = 0;
        for (const Json& type : value("layer_types"))
            refuseIf(type != (layer++ % 2 == 0 ? "sliding_attention" : "full_attention"),
                     "window layers that do not alternate");
    }

    void nemotronH() {
        need({"hybrid_override_pattern"});
        refuseIf(number("conv_kernel", 4) != 4, "a convolution that is not 4 wide");
        refuseIf(flag("mlp_bias") || flag("attention_bias") || flag("use_bias"), "biases");
        refuseIf(m_config.value("mlp_hidden_act", Json("relu2")) != "relu2", "an activation other than squared ReLU");
        copy({{"hybrid_override_pattern", "hybrid_override_pattern"},
              {"kv_channels", "attention_head_dim"},
              {"mamba_state_dim", "ssm_state_size"},
              {"mamba_head_dim", "mamba_head_dim"},
              {"mamba_num_groups", "n_groups"},
              {"mamba_num_heads", "mamba_num_heads"},
              {"layernorm_epsilon", "layer_norm_epsilon"},
              {"moe_latent_size", "moe_latent_size"},
              {"moe_shared_expert_intermediate_size", "moe_shared_expert_intermediate_size"},
              {"mtp_hybrid_override_pattern", "mtp_hybrid_override_pattern"}});
        if (contains(a.pattern, "E"))
            routedExperts();
        a.gated = false;
        a.activation = Activation::SquaredRelu;
        a.positions = Positions::None;
    }

    const Json& m_config;
    Architecture a;
};

} // namespace

bool isHuggingFaceConfig(const Json& value) {
    return value.contains("model_type") || value.contains("architectures");
}

Architecture importHuggingFace(const Path& path) {
    std::error_code ignored;
    const Path file = std::filesystem::is_directory(path, ignored) ? path / "config.json" : path;
    const Json config = readYamlMap(file).value;
    Architecture architecture = within(file.string(), [&] {
        const std::string type = lowered(trimmed(plainText(config.value("model_type", Json()))));
        if (type.empty())
            throw InputError("has no model_type, so it is not a Hugging Face config.json");
        // Llama 4 keeps its language model one level down, and that part is what trains as a text model.
        if (type == "llama4" && config.value("text_config", Json()).is_object())
            return Importer(config["text_config"]).run("llama4_text");
        return Importer(config).run(type);
    });
    // Few configs hold the model's name, but Hugging Face's cache has it in a folder's.
    for (const Path& folder : file)
        if (matches(folder.string(), R"(\Amodels--\w[\w.-]*--[\w.-]+\z)"))
            architecture.hfId = replaced(folder.string().substr(8), "--", "/");
    return architecture;
}

} // namespace meshplan
