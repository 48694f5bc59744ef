"""Stands in for the Hugging Face hub: an offline cache with a config.json for each model, made from the catalogue."""

import json
import os
import re
import sysconfig
import tempfile
from pathlib import Path

from jobs import MODELS

NAMES = {
    "num_layers": "num_hidden_layers",
    "hidden_size": "hidden_size",
    "ffn_hidden_size": "intermediate_size",
    "num_attention_heads": "num_attention_heads",
    "num_query_groups": "num_key_value_heads",
    "kv_channels": "head_dim",
    "vocab_size": "vocab_size",
    "seq_length": "max_position_embeddings",
    "rotary_base": "rope_theta",
    "num_moe_experts": "num_experts num_local_experts n_routed_experts",
    "moe_router_topk": "num_experts_per_tok",
    "moe_ffn_hidden_size": "moe_intermediate_size",
    "q_lora_rank": "q_lora_rank",
    "kv_lora_rank": "kv_lora_rank",
    "mtp_num_layers": "num_nextn_predict_layers",
    "hybrid_override_pattern": "hybrid_override_pattern",
    "mtp_hybrid_override_pattern": "mtp_hybrid_override_pattern",
    "mamba_num_heads": "mamba_num_heads",
    "mamba_head_dim": "mamba_head_dim",
    "mamba_num_groups": "n_groups",
    "mamba_state_dim": "ssm_state_size",
    "moe_latent_size": "moe_latent_size",
    "moe_shared_expert_intermediate_size": "moe_shared_expert_intermediate_size",
    "moe_router_num_groups": "n_group",
    "moe_router_group_topk": "topk_group",
    "moe_router_topk_scaling_factor": "routed_scaling_factor",
}
# By the start of a catalogue id: the model type and class of transformers.
KINDS = {
    "llama3": ("llama", "LlamaForCausalLM"),
    "mixtral": ("mixtral", "MixtralForCausalLM"),
    "qwen3": ("qwen3_moe", "Qwen3MoeForCausalLM"),
    "qwen25vl": ("qwen2_5_vl", "Qwen2_5_VLForConditionalGeneration"),
    "deepseek": ("deepseek_v3", "DeepseekV3ForCausalLM"),
    "kimi": ("deepseek_v3", "DeepseekV3ForCausalLM"),
    "gpt-oss": ("gpt_oss", "GptOssForCausalLM"),
    "nemotronh": ("nemotron_h", "NemotronHForCausalLM"),
    "nemotron-": ("nemotron_h", "NemotronHForCausalLM"),
}
# Other names under which the recipes ask for the same shapes.
ALIASES = {
    "deepseek-v3": ["deepseek-ai/DeepSeek-V3"],
    "kimi-k2": ["moonshotai/Kimi-K2-Base"],
    **{f"llama31-{size}b": [f"meta-llama/Meta-Llama-3.1-{size}B"] for size in (8, 70, 405)},
}
CACHE = tempfile.TemporaryDirectory()


def install():
    os.environ.update(HF_HUB_CACHE=CACHE.name, HF_HUB_OFFLINE="1")
    recipes = Path(sysconfig.get_path("purelib"), "megatron/bridge/recipes").rglob("*.py")
    revisions = {"0" * 40, *re.findall(r'"([0-9a-f]{40})"', "".join(file.read_text() for file in recipes))}
    for key, model in MODELS.items():
        kind = next((kind for start, kind in KINDS.items() if key.startswith(start)), None)
        if kind is None:
            continue
        config = {theirs: model[ours] for ours, names in NAMES.items() if ours in model for theirs in names.split()}
        config |= {"model_type": kind[0], "architectures": [kind[1]], "dtype": "bfloat16", "tie_word_embeddings": False}
        if kind[0] == "deepseek_v3":
            config |= {
                "first_k_dense_replace": model["moe_layer_freq"].count(0),
                "num_nextn_predict_layers": model.get("mtp_num_layers", 0),
            }
            config.pop("head_dim", None)
        for name in (model["hf_id"], *ALIASES.get(key, [])):
            folder = Path(CACHE.name, "models--" + name.replace("/", "--"))
            for file, text in (
                ("refs/main", "0" * 40),
                *((f"snapshots/{each}/config.json", json.dumps(config)) for each in revisions),
            ):
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / file).write_text(text)
