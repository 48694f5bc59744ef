// An architecture of the user's own, written over the model of a borrowed recipe.
#include "model/job/megatron.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

std::string activationCode(PythonScript& py, Activation activation) {
    switch (activation) {
    case Activation::Silu: return "torch.nn.functional.silu";
    case Activation::Gelu: return "torch.nn.functional.gelu";
    case Activation::SquaredRelu: return py.use("megatron.core.activations", "squared_relu");
    case Activation::QuickGelu: break;
    }
    return py.use("megatron.core.activations", "quick_gelu");
}

} // namespace

void writeArchitecture(PythonScript& py, const std::string& config, const Plan& plan) {
    const Architecture& a = plan.architecture();
    const bool bridge = plan.target == Target::Bridge;
    const auto set = [&](std::string_view name, const Json& value) {
        py.set(fmt::format("{}.{}", config, name), value);
    };
    const auto copy = [&](std::initializer_list<const char*> keys) {
        for (const char* key : keys)
            set(key, architectureTable().get(a, key));
    };
    const auto copyOrNone = [&](std::initializer_list<const char*> keys) {
        for (const char* key : keys)
            set(key, architectureTable().get(a, key) == 0 ? Json() : architectureTable().get(a, key));
    };
    py.section("Architecture");
    copy({"num_layers", "hidden_size", "ffn_hidden_size", "num_attention_heads", "num_query_groups", "kv_channels",
          "make_vocab_size_divisible_by", "share_embeddings_and_output_weights", "gated_linear_unit", "normalization",
          "layernorm_epsilon", "layernorm_zero_centered_gamma", "add_bias_linear", "add_qkv_bias", "hidden_dropout",
          "attention_dropout", "qk_layernorm", "position_embedding_type"});
    py.useModule("torch");
    if (a.family != "gpt_oss" || a.activation != Activation::QuickGelu) { // its recipe has the fused form
        py.line(fmt::format("{}.activation_func = {}", config, activationCode(py, a.activation)));
        set("bias_activation_fusion",
            a.activation == Activation::Silu ? a.gated : a.activation == Activation::Gelu && (a.gated || a.linearBias));
    }
    if (a.positions == Positions::Rope || a.positions == Positions::Yarn)
        copy({"rotary_percent", "rotary_base"});
    if (a.mla) {
        copyOrNone({"q_lora_rank", "kv_lora_rank", "qk_head_dim", "v_head_dim"});
        copy({"qk_pos_emb_head_dim"});
        set("rotary_scaling_factor", std::max(1.0, a.ropeScaling));
    } else if (a.positions == Positions::Yarn) {
        set("yarn_rotary_scaling_factor", std::max(1.0, a.ropeScaling));
    } else if (!a.hybrid && (bridge || a.family == "llama4")) {
        set("rope_scaling", a.ropeScaling > 0);
        if (a.ropeScaling > 0)
            copy({"rope_scaling_factor"});
    }
    py.line(a.window.empty() ? config + ".window_size = None"
                             : fmt::format("{}.window_size = ({}, {})", config, a.window.front(),
                                           a.window.size() > 1 ? a.window[1] : 0));
    if (a.family == "llama4")
        copy({"attention_chunk_size", "nope_layer_interval", "qk_l2_norm"});
    if (bridge && !a.hybrid) {
        copy({"softmax_type", "qk_l2_norm"});
        copyOrNone({"window_attn_skip_freq"});
    }
    if (a.hybrid) {
        copy({"mamba_state_dim", "mamba_head_dim", "mamba_num_groups", "mamba_num_heads"});
        if (!bridge)
            copy({"hybrid_override_pattern"});
        else if (a.mtpLayers > 0)
            copy({"mtp_hybrid_override_pattern", "mtp_use_repeated_layer"});
    }
    copyOrNone({"num_moe_experts"});
    if (a.experts > 0) {
        copy({"moe_router_topk", "moe_ffn_hidden_size", "moe_layer_freq", "moe_router_score_function",
              "moe_grouped_gemm"});
        copyOrNone({"moe_shared_expert_intermediate_size", "moe_router_num_groups", "moe_router_group_topk",
                    "moe_router_topk_scaling_factor"});
        if (bridge)
            copyOrNone({"moe_latent_size"});
        if (a.topK == 1 && a.routerScore == RouterScore::Softmax) // one score alone would have no gradient
            set("moe_router_pre_softmax", true);
        if (a.routerScore == RouterScore::Softmax)
            set("moe_router_enable_expert_bias", false);
    }
    // The default specification gives every layer the same kind.
    if (a.experts > 0 && !a.hybrid && a.family != "llama4" && a.family != "gpt_oss")
        py.call(config + ".transformer_layer_spec = ", bridge ? py.use("functools", "partial") : "run.Partial",
                {{"", py.use("megatron.core.models.gpt.gpt_layer_specs", "get_gpt_decoder_block_spec")},
                 {"use_transformer_engine", "True"}});
}

} // namespace meshplan
