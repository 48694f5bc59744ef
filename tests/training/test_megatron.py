"""What only the target megatron has to show."""

import material
import pytest
import results
from conftest import tiny_config
from libraries import TARGET
from ranks import Job
from test_imports import publish

pytestmark = pytest.mark.skipif(TARGET != "megatron", reason="these are about Megatron-LM's flags")

FAMILIES = {
    "llama": {},
    "mistral": {},
    "qwen3": {"head_dim": 128},
    "qwen3_moe": {},
    "deepseek_v3": {"vocab_size": 1280},
    "gpt_oss": {},
    "nemotron_h": {},
}
# As short a pretrain_gpt.py as trains on one rank. It knows nothing of meshplan.
ENTRY_POINT = """
from functools import partial
from megatron.core.datasets import utils
from megatron.core.enums import ModelType
from megatron.training import argument_utils, arguments, global_vars, losses, pretrain
from megatron.training.datasets.providers import build_gpt_datasets

def forward_step(samples, model):
    batch = next(samples)
    output = model(batch["tokens"], batch["position_ids"], None, labels=batch["labels"])
    return output, partial(losses.language_model_loss, batch["loss_mask"])

if __name__ == "__main__":
    print("my own entry point")
    utils.compile_helpers = lambda: None
    build_gpt_datasets.is_distributed = True
    args = arguments.parse_and_validate_args()
    data = argument_utils.gpt_data_config_from_args(args)
    config = argument_utils.pretrain_cfg_container_from_args(args, data_cfg=data)
    global_vars.set_run_config(config)
    pretrain(config, build_gpt_datasets, ModelType.encoder_or_decoder, forward_step)
"""


@pytest.mark.parametrize("family", FAMILIES)
def test_a_plan_gives_the_losses_that_it_gives_on_bridge(lab, tmp_path, family):
    publish("openai/gpt-oss-120b", tiny_config("gpt_oss"))
    weights = material.save_model(tmp_path, tiny_config(family) | FAMILIES[family])
    importing = lab.job("sft", weights)
    importing.start("import").finish()
    keys = {"initial_checkpoint": str((importing.folder / "prepared/weights").resolve()), "initial_weights_only": True}
    own, other = (lab.job("pretrain", weights, target=target, **keys).run().losses for target in ("megatron", "bridge"))
    print(family, "differs by", max(abs(own[step] - other[step]) for step in own))
    assert own[1] == pytest.approx(other[1], abs=1e-3)
    assert own == pytest.approx(other, abs=0.02)


@pytest.mark.parametrize(("base", "family"), [("llama3-8b", "llama"), ("qwen3-30b-a3b", "qwen3_moe")])
def test_a_changed_catalogue_model_is_the_same_under_its_bridge_recipe(lab, base, family):
    """Unlike the common recipe, these build their models from configurations. Their optimizers are their own."""
    from megatron.bridge.recipes.qwen.h100 import qwen3_moe

    publish("meta-llama/Meta-Llama-3-8B", tiny_config("llama"))
    publish("Qwen/Qwen3-30B-A3B", tiny_config("qwen3_moe"), qwen3_moe._QWEN3_30B_A3B_MODEL_REVISION)
    sizes = {"num_layers": 2, "hidden_size": 64, "ffn_hidden_size": 128, "num_attention_heads": 4, "vocab_size": 512}
    sizes |= {"num_query_groups": 2, "kv_channels": 16, "init_method_std": 0.3, "rotary_base": 100}
    experts = {"num_moe_experts": 4, "moe_router_topk": 2, "moe_ffn_hidden_size": 32} if family == "qwen3_moe" else {}
    keys = {"model": {"base": base} | sizes | experts, "tokenizer": "none", "steps": 1, "eval_batches": 0}
    start = {"initial_checkpoint": str(lab.job("pretrain", **keys).run().checkpoints), "initial_weights_only": True}
    own, other = (lab.job("pretrain", target=target, **keys, **start).run().losses for target in ("megatron", "bridge"))
    assert own == pytest.approx(other, abs=1e-3)


@pytest.mark.parametrize("packed", [False, True])
def test_fine_tuning_gives_the_losses_that_it_gives_on_bridge(lab, tmp_path, packed):
    """The two draw examples in different orders, so each step takes them all."""
    material.save_own_answers(lab.model(), tmp_path, count=8, length=32)
    keys = {"data": str(tmp_path), "eval_interval": None, "eval_batches": 0, "learning_rate": 0.001}
    keys |= {"seq_len": 136, "global_batch": 2} if packed else {"packed_sequences": False, "global_batch": 8}
    own, other = (lab.job("sft", target=target, **keys).run().losses for target in ("megatron", "bridge"))
    print("fine-tuning differs by", max(abs(own[step] - other[step]) for step in own))
    assert own == pytest.approx(other, abs=0.005)


def with_entry_point(lab, folder, **keys):
    script = folder / "pretrain_gpt.py"
    script.write_text(ENTRY_POINT)
    plan = lab.job("pretrain", **keys).plan
    return Job(folder / "job", lab.folder / "cache", plan, "--entry-point", script).prepare()


def test_an_own_entry_point_runs_a_chain(lab, tmp_path):
    job = with_entry_point(lab, tmp_path, steps_per_job=8)
    logs = [job.train().log for _ in range(2)]
    assert all("my own entry point" in log for log in logs)
    assert ["training finished" in log for log in logs] == [False, True]
    assert results.losses("".join(logs)) == lab.reference("pretrain").losses


def test_an_own_entry_point_saves_before_the_time_limit(lab, tmp_path):
    job = with_entry_point(lab, tmp_path, steps=200)
    training = job.start("train").wait_for_step(3)
    job.stop_file.touch()
    last = max(results.losses(training.finish().log))
    assert last < 200 and "training finished" not in training.log
    assert int((job.checkpoints / "latest_checkpointed_iteration.txt").read_text()) == last


def test_an_override_is_a_flag(lab):
    constant = lab.job("pretrain", overrides={"lr_decay_style": "constant"}, warmup_steps=0).run()
    assert set(results.learning_rates(constant.log).values()) == {0.005}


def test_a_target_loss_ends_the_run(lab):
    job = lab.job("pretrain", gpus=2, pp=2, target_loss=100).run()
    assert list(job.losses) == list(range(1, 7)) and "training finished" in job.log


@pytest.mark.parametrize("layout", [{"gpus": 2, "pp": 2}, {"gpus": 2, "ep": 2}], ids=str)
def test_mtp_layers_and_experts_can_be_spread(lab, layout):
    weights = str(lab.model("deepseek_v3"))
    model = {"hf_config": weights, "hf_id": weights, "num_layers": 4, "moe_layer_freq": 1, "mtp_num_layers": 1}
    start = str(lab.job("pretrain", model=model, steps=1).run().checkpoints)
    keys = {"model": model, "initial_checkpoint": start, "initial_weights_only": True}
    one_rank, spread = (lab.job("pretrain", **keys, **sizes).run().losses for sizes in ({}, layout))
    assert spread == pytest.approx(one_rank, abs=0.06)
