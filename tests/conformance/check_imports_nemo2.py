"""Compares the NeMo configuration of each imported model's job with what transformers makes of the same config."""

import os
import types
from unittest import mock

import absent

os.environ["HF_HUB_OFFLINE"] = "1"
import configs

absent.install_for_release()
import fiddle
from megatron.core.models.common.embeddings import RotaryEmbedding
from megatron.core.transformer.spec_utils import ModuleSpec
from nemo.collections import llm
from nemo.collections.llm.gpt.model import base

# Core 0.14 has no attention sinks, shared expert's gate or hybrid MoE, and NeMo no LoRA for hybrids. Its importers drop
# Llama's biases, and give Qwen3-MoE 128 experts.
REFUSED = "gpt.oss|qwen2_moe|nemotron_h|nemotronh.* lora|changed llama lora|qwen3_moe lora"
# By model type: the class that has the importer of that family's weights.
MODELS = {
    "llama": llm.LlamaModel,
    "llama4_text": llm.LlamaModel,
    "mistral": llm.MistralModel,
    "mixtral": llm.MixtralModel,
    "qwen2": llm.Qwen2Model,
    "qwen3": llm.Qwen3Model,
    "qwen3_moe": llm.Qwen3Model,
    "deepseek_v3": llm.DeepSeekModel,
}


def rotary_of(config):
    """Lets the config build its model, of which only the rotary embedding is real."""
    if config.multi_latent_attention:
        return configs.yarn_of_mla(config)

    def model(config, rotary_percent, rotary_base, **others):
        scaling = {name: value for name, value in others.items() if name.startswith("rope_scaling")}
        rotary = RotaryEmbedding(config.kv_channels, rotary_percent, rotary_base=rotary_base, **scaling)
        return types.SimpleNamespace(rotary_pos_emb=rotary)

    config.transformer_layer_spec = ModuleSpec(module=object)
    with mock.patch.object(base, "MCoreGPTModel", side_effect=model):
        return config.configure_model(None, True, True).rotary_pos_emb.inv_freq, 1


def check(train, folder, name):
    ours = fiddle.build(train["recipe"].model.config)
    if "nemotronh" in name:  # this transformers does not know the family
        assert ours.hybrid_override_pattern == configs.REAL["nemotronh-8b"]["hybrid_override_pattern"]
        return []
    config = configs.expect_transformers(ours, folder)
    configs.expect_rotary(*rotary_of(ours), config)
    assert fiddle.get_callable(train["recipe"].model) is MODELS[config.model_type]
    return []


configs.run_all("nemo2", check, REFUSED)
