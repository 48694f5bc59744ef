"""Compares the provider of each imported model's job with what Bridge's own converter makes of the same config."""

import dataclasses
import functools
import os
import re
import sys

import absent

os.environ["HF_HUB_OFFLINE"] = "1"
import hub

hub.install()  # the recipes that gpt-oss and Nemotron-H borrow read their own configs
import configs

absent.install_for_release()
import megatron.bridge.recipes  # noqa: F401
from megatron.bridge import AutoBridge
from megatron.bridge.training import finetune, pretrain  # noqa: F401
from megatron.core.models.common.embeddings import RotaryEmbedding

# Bridge has no converter for Mixtral and Qwen2-MoE, and no class for Llama 4. It cannot convert the weights of the
# changed Llama and Qwen3-MoE, nor scale positions as the changed Qwen3 does.
NO_CONVERTER = "mixtral|qwen2_moe"
REFUSED = f"llama4|({NO_CONVERTER}).* lora|changed (llama|qwen3_moe) lora|changed qwen3 "
if absent.RELEASE == "26.08":
    REFUSED += "|changed deepseek"  # it would get a query norm
# (cases, fields, why they may differ)
REASONS = [
    (
        "",
        "seq_length expert_tensor_parallel_size cp_comm_type cuda_graph_modules offload_modules "
        "cross_entropy_fusion_impl",
        "The plan decides these, and not the model.",
    ),
    (
        "",
        "bf16 params_dtype pipeline_dtype autocast_dtype first_last_layers_bf16",
        "The plan's precision replaces the checkpoint's when training starts.",
    ),
    (
        "",
        "apply_rope_fusion bias_activation_fusion bias_dropout_fusion masked_softmax_fusion persist_layer_norm "
        "attention_softmax_in_fp32 attention_backend moe_shared_expert_overlap moe_hybridep_num_sms",
        "These choose among kernels that compute the same function.",
    ),
    ("lora", "calculate_per_token_loss", "Each answer token weighs the same, whatever the micro-batch."),
    ("pretrain", "hf_model_id", "Pre-training takes no weights from that name."),
    ("deepseek.* pretrain", "vocab_size", "Pre-training pads the vocabulary to the multiple that both state."),
    ("deepseek", "kv_channels", "MLA has widths of its own; the converter takes transformers' rotary width."),
    ("qwen2", "kv_channels", "None means hidden / heads, which the job spells out."),
    ("qwen3.moe|qwen3-30b", "transformer_layer_spec", "The job's also allows dense layers, and is otherwise the same."),
    ("changed llama|gpt.oss", "add_qkv_bias", "add_bias_linear already gives QKV its bias."),
    ("gpt.oss", "moe_router_load_balancing_type", "The converter leaves the load unbalanced, even for pre-training."),
    ("gpt.oss.* pretrain", "calculate_per_token_loss", "NVIDIA's recipe averages the loss over tokens."),
    (
        "nemotronh-8b",
        "num_moe_experts moe_ffn_hidden_size moe_shared_expert_intermediate_size moe_router_num_groups "
        "moe_router_group_topk moe_router_topk_scaling_factor moe_router_load_balancing_type moe_aux_loss_coeff "
        "moe_router_score_function moe_router_dtype moe_router_enable_expert_bias moe_permute_fusion",
        "The converter copies transformers' defaults for experts, although no layer has any.",
    ),
    # Where the converter drops a field, the config is right.
    ("qwen3_moe", "moe_aux_loss_coeff", "The converter overwrites router_aux_loss_coef with 0.001."),
    ("changed qwen3_moe", "moe_layer_freq", "The converter drops decoder_sparse_step."),
    ("changed mistral", "rope_scaling rope_scaling_factor", "The converter drops Mistral's rope_scaling."),
    ("changed qwen2", "window_size", "The converter drops Qwen's sliding window."),
    (
        "tiny gpt_oss",
        "yarn_rotary_scaling_factor yarn_original_max_position_embeddings yarn_beta_fast yarn_beta_slow",
        "The converter overwrites rope_scaling with the published models' values.",
    ),
]
if absent.RELEASE == "26.12":
    REASONS += [
        ("gpt.oss", "transformer_layer_spec", "A builder takes None for the default."),
        ("gpt.oss.* lora", "hf_model_id", "A builder notes its source among the checkpoint's metadata."),
        ("changed deepseek", "moe_router_load_balancing_type", "The converter drops seq_aux."),
        (
            "(tiny|real) deepseek",
            "transformer_layer_spec mtp_layer_spec_transform",
            "The converter's are Megatron's own wherever the queries are compressed.",
        ),
    ]


def plain(value):
    if isinstance(value, functools.partial):
        return value.func
    return list(value) if isinstance(value, tuple) else value


def rotary_of(p):
    if p.multi_latent_attention:
        return configs.yarn_of_mla(p)
    if p.position_embedding_type == "yarn":
        names = "rotary_scaling_factor original_max_position_embeddings beta_fast beta_slow mscale mscale_all_dim"
        settings = [getattr(p, "yarn_" + name) for name in names.split()]
        return configs.yarn(p.kv_channels, p.rotary_base, *settings, p.yarn_correction_range_round_to_int)
    scaling = {"rope_scaling": p.rope_scaling, "rope_scaling_factor": p.rope_scaling_factor}
    return RotaryEmbedding(p.kv_channels, p.rotary_percent, rotary_base=p.rotary_base, **scaling).inv_freq, 1


def check(train, folder, name):
    """Returns the numbers of the reasons that it needed."""
    ours = train["cfg"].model
    config = configs.expect_transformers(ours, folder)
    if config.model_type != "nemotron_h":
        configs.expect_rotary(*rotary_of(ours), config)
    if re.search(NO_CONVERTER, name):
        return []
    theirs = AutoBridge.from_hf_pretrained(folder).to_megatron_provider(load_weights=False)
    used, unexplained = set(), {}
    for field in dataclasses.fields(theirs):
        # Some recipes have a builder's configuration, which lacks a few of the provider's fields.
        values = [plain(getattr(each, field.name, field.default)) for each in (ours, theirs)]
        if values[0] == values[1]:
            continue
        reasons = {
            number
            for number, (cases, fields, _) in enumerate(REASONS)
            if re.search(cases, name) and field.name in fields.split()
        }
        used |= reasons
        if not reasons:
            unexplained[field.name] = values
    assert not unexplained, f"(ours, the converter's): {unexplained}"
    return used


needed = configs.run_all("bridge", check, REFUSED)
stale = [reason for number, reason in enumerate(REASONS) if number not in needed]
assert sys.argv[1:] or not stale, f"these differences are gone: {stale}"
