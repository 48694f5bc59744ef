
#include "model/targets/mcore/architecture.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

std::string activationCode(PythonScript& script, Activation activation) {
    switch (activation) {
    case Activation::Silu: return "torch.nn.functional.silu";
    case Activation::Gelu: return "torch.nn.functional.gelu";
    case Activation::SquaredRelu: return script.use("megatron.core.activations", "squared_relu");
    case Activation::QuickGelu: break;
    }
    return script.use("megatron.core.activations", "quick_gelu");
}

bool fusesActivation(const Architecture& architecture) {
    if (architecture.activation == Activation::Silu)
        return architecture.gated;
    return architecture.activation == Activation::Gelu && (architecture.gated || architecture.linearBias);
}

/// Assigns an architecture's values to the attributes of the same names in the library's configuration.
class ArchitectureWriter {
public:
    ArchitectureWriter(PythonScript& script, ModelConfig config, const Resolved& plan)
        : m_py(script), m_config(std::move(config)), m_architecture(withFamilyValues(plan.architecture())),
          m_hasBase(!plan.model->base().empty()) {}

    void layers() {
        const Architecture& architecture = m_architecture;
        copy({"num_layers", "hidden_size", "ffn_hidden_size", "num_attention_heads", "num_query_groups", "kv_channels",
              "make_vocab_size_divisible_by", "share_embeddings_and_output_weights", "gated_linear_unit",
              "normalization", "layernorm_epsilon", "layernorm_zero_centered_gamma", "add_bias_linear", "add_qkv_bias",
              "hidden_dropout", "attention_dropout", "qk_layernorm", "position_embedding_type"});
        if (architecture.initStd || !m_hasBase)
            set("init_method_std", architecture.initStd.value_or(0.02));
        m_py.useModule("torch");
        if (architecture.family != "gpt_oss" ||
            architecture.activation != Activation::QuickGelu) { // its recipe has the fused form
            m_py.line(
                fmt::format("{}.activation_func = {}", m_config.name, activationCode(m_py, architecture.activation)));
            set("bias_activation_fusion", fusesActivation(architecture));
        }
    }

    /// NeMo takes Llama 3.1's scaling with the recipe's model instead.
    void positions() {
        const Architecture& architecture = m_architecture;
        if (architecture.positions == Positions::Rope || architecture.positions == Positions::Yarn)
            copy({"rotary_percent", "rotary_base"});
        if (architecture.mla) {
            set("rotary_scaling_factor", std::max(1.0, architecture.ropeScaling));
            copy({"original_max_position_embeddings", "beta_fast", "beta_slow", "mscale", "mscale_all_dim"});
        } else if (architecture.positions == Positions::Yarn) {
            set("yarn_rotary_scaling_factor", std::max(1.0, architecture.ropeScaling));
            for (const std::string key : {"original_max_position_embeddings", "beta_fast", "beta_slow"})
                set("yarn_" + key, valueOf(key));
            const bool usualGain = architecture.mscale == 1 && architecture.mscaleAllDim == 0;
            for (const std::string key : {"mscale", "mscale_all_dim"})
                set("yarn_" + key, usualGain ? Json() : valueOf(key));
            copy({"yarn_correction_range_round_to_int"});
        } else if (!architecture.hybrid && (m_config.hasRopeScaling || architecture.family == "llama4")) {
            set("rope_scaling", architecture.ropeScaling > 0);
            if (architecture.ropeScaling > 0)
                copy({"rope_scaling_factor"});
        }
    }

    void attention() {
        const Architecture& architecture = m_architecture;
        if (architecture.mla) {
            copy({"multi_latent_attention", "qk_pos_emb_head_dim"});
            copyOrNone({"q_lora_rank", "kv_lora_rank", "qk_head_dim", "v_head_dim"});
        }
        if (architecture.window.empty())
            set("window_size", nullptr);
        else
            m_py.line(fmt::format("{}.window_size = ({}, {})", m_config.name, architecture.window.front(),
                                  architecture.window.size() > 1 ? architecture.window[1] : 0));
        if (architecture.family == "llama4")
            copy({"attention_chunk_size", "nope_layer_interval", "qk_l2_norm"});
        if (m_config.hasVariants) {
            copy({"softmax_type", "qk_l2_norm"});
            copyOrNone({"window_attn_skip_freq"});
        }
    }

    void mamba() {
        if (!m_architecture.hybrid)
            return;
        copy({"mamba_state_dim", "mamba_head_dim", "mamba_num_groups", "mamba_num_heads"});
        if (m_config.hasPattern)
            copy({"hybrid_override_pattern"});
        if (m_architecture.mtpLayers == 0)
            return;
        copy({"mtp_hybrid_override_pattern", "mtp_use_repeated_layer"});
        if (!m_hasBase) { // as in Bridge's converter; the borrowed recipe is for a model without MTP
            set("mtp_loss_scaling_factor", 0.3);
            set("keep_mtp_spec_in_bf16", true);
        }
    }

    void balancing() { copy({"moe_router_load_balancing_type", "moe_aux_loss_coeff"}); }

    void experts() {
        const Architecture& architecture = m_architecture;
        copyOrNone({"num_moe_experts"});
        if (architecture.experts == 0 && architecture.hybrid) { // Bridge's converter gives every hybrid experts
            for (const char* name : {"moe_ffn_hidden_size", "moe_shared_expert_intermediate_size",
                                     "moe_router_num_groups", "moe_router_group_topk"})
                set(name, nullptr);
        }
        if (architecture.experts == 0)
            return;
        copy({"moe_router_topk", "moe_ffn_hidden_size", "moe_layer_freq", "moe_router_score_function",
              "moe_router_pre_softmax", "moe_router_enable_expert_bias", "moe_grouped_gemm"});
        copyOrNone({"moe_shared_expert_intermediate_size", "moe_router_num_groups", "moe_router_group_topk",
                    "moe_router_topk_scaling_factor"});
        balancing();
        if (architecture.routerPrecision)
            copy({"moe_router_dtype"});
        if (m_config.hasVariants) {
            copyOrNone({"moe_latent_size"});
            set("moe_shared_expert_gate", architecture.hasSharedGate());
        }
        // The default specification gives every layer the same kind.
        if (!architecture.hybrid && architecture.family != "llama4" && architecture.family != "gpt_oss")
            m_py.call(m_config.name + ".transformer_layer_spec = ",
                      m_config.isDeferred ? "run.Partial" : m_py.use("functools", "partial"),
                      {{"", m_py.use("megatron.core.models.gpt.gpt_layer_specs", "get_gpt_decoder_block_spec")},
                       {"use_transformer_engine", "True"}});
    }

private:
    [[nodiscard]] Json valueOf(std::string_view key) const { return architectureTable().get(m_architecture, key); }

    void set(std::string_view name, const Json& value) { m_py.set(fmt::format("{}.{}", m_config.name, name), value); }

    void copy(std::initializer_list<const char*> keys) {
        for (const char* key : keys)
            set(key, valueOf(key));
    }

    void copyOrNone(std::initializer_list<const char*> keys) {
        for (const char* key : keys)
            set(key, valueOf(key) == 0 ? Json() : valueOf(key));
    }

    PythonScript& m_py;
    ModelConfig m_config;
    Architecture m_architecture;

    bool m_hasBase;
};

} // namespace

void writeArchitecture(PythonScript& script, const ModelConfig& config, const Resolved& plan) {
    script.section("Architecture");
    ArchitectureWriter writer(script, config, plan);
    writer.layers();
    writer.positions();
    writer.attention();
    writer.mamba();
    writer.experts();
}

void writeOwnRecipeBalancing(PythonScript& script, const std::string& config, const Resolved& plan) {
    if (!plan.recipe().borrowed && !plan.isBenchmark() && plan.architecture().experts > 0)
        ArchitectureWriter(script, {.name = config}, plan).balancing();
}

} // namespace meshplan
