"""An imported model computes what transformers computes."""

import json
import re
from pathlib import Path

import material
import pytest
import safetensors.torch
from absent import RELEASE
from conftest import tiny_config
from huggingface_hub import constants
from libraries import TARGET

# Each family that the target can import, with any change that its converter needs or that takes another path in it.
FAMILIES = [("llama", {}), ("llama", {"tie_word_embeddings": False}), ("mistral", {}), ("qwen3", {"head_dim": 128})]
FAMILIES += [("qwen2", {"tie_word_embeddings": tied}) for tied in (False, True)]
FAMILIES += [("deepseek_v3", {"vocab_size": 1280})]
if TARGET != "nemo2":
    FAMILIES += [("qwen3_moe", {}), ("gpt_oss", {}), ("nemotron_h", {})]
else:
    FAMILIES += [("qwen3_moe", {"num_experts": 128, "head_dim": 128}), ("mixtral", {}), ("llama4", {})]
if TARGET == "nemo2" or (TARGET, RELEASE) == ("bridge", "26.12"):
    FAMILIES += [("deepseek_v3", {"vocab_size": 1280, "q_lora_rank": None})]
EXAMPLES = 8
LENGTH = 32
ROUNDING = 0.015


def first_loss(lab, weights, data, task="sft", **keys):
    return lab.job(task, weights, data=str(data), steps=1, eval_interval=None, eval_batches=0, **keys).run().losses[1]


def publish(name, config, revision="0" * 40):
    """Bridge's recipes start from the config of a public model."""
    repository = Path(constants.HF_HUB_CACHE, "models--" + name.replace("/", "--"))
    for file, text in (("refs/main", revision), (f"snapshots/{revision}/config.json", json.dumps(config))):
        (repository / file).parent.mkdir(parents=True, exist_ok=True)
        (repository / file).write_text(text)


@pytest.mark.parametrize(("family", "changes"), FAMILIES, ids=str)
def test_the_first_loss_is_that_of_transformers(lab, tmp_path, family, changes):
    publish("openai/gpt-oss-120b", tiny_config("gpt_oss"))
    weights = material.save_model(tmp_path / "model", tiny_config(family) | changes)
    expected = material.save_own_answers(weights, tmp_path, EXAMPLES, LENGTH)
    # In a Qwen2 model's folder, transformers 5 takes any tokenizer for Qwen's own kind.
    keys = {"tokenizer": str(lab.model())} if family == "qwen2" else {}
    loss = first_loss(lab, weights, tmp_path, packed_sequences=False, global_batch=EXAMPLES, **keys)
    assert loss == pytest.approx(expected, abs=ROUNDING)


@pytest.mark.parametrize("task", ["sft", "lora"])
def test_packed_examples_do_not_see_each_other(lab, tmp_path, task):
    expected = material.save_own_answers(lab.model(), tmp_path, EXAMPLES, LENGTH)
    loss = first_loss(lab, lab.model(), tmp_path, task, seq_len=4 * LENGTH + 8, global_batch=EXAMPLES // 4)
    assert loss == pytest.approx(expected, abs=ROUNDING)


def test_the_comparison_sees_a_wrong_setting(lab, tmp_path):
    expected = material.save_own_answers(lab.model(), tmp_path, EXAMPLES, LENGTH)
    model = {"hf_config": str(lab.model()), "hf_id": str(lab.model()), "rotary_base": 10000}
    loss = first_loss(lab, lab.model(), tmp_path, model=model, packed_sequences=False, global_batch=EXAMPLES)
    assert loss > expected + 3 * ROUNDING


def test_a_missing_weight_stops_the_import(lab, tmp_path):
    file = material.save_model(tmp_path / "model", tiny_config("llama")) / "model.safetensors"
    tensors = safetensors.torch.load(file.read_bytes())
    del tensors["model.layers.1.mlp.down_proj.weight"]
    safetensors.torch.save_file(tensors, file, {"format": "pt"})
    log = lab.job("sft", file.parent).refusal("import")
    assert re.search("lack a weight|is missing mapped parameter", log) and "down_proj" in log
