"""What only the target megatron has to show."""

import json
import subprocess

import pytest
import results
from libraries import TARGET
from on_bridge import FAMILIES
from ranks import ROOT, Job

pytestmark = pytest.mark.skipif(TARGET != "megatron", reason="these are about Megatron-LM's flags")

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


@pytest.fixture(scope="module")
def runs_on_bridge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    command = [ROOT / "build/trainers/bridge/bin/python", ROOT / "tests/training/on_bridge.py", folder]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr[-5000:]
    return json.loads((folder / "runs.json").read_text())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_plan_gives_the_losses_that_it_gives_on_bridge(lab, tmp_path, runs_on_bridge, family):
    other = runs_on_bridge[family]
    losses = list(Job(tmp_path, lab.folder / "cache", other["plan"] | {"target": "megatron"}).run().losses.values())
    print(family, "differs by", max(abs(own - its) for own, its in zip(losses, other["losses"], strict=True)))
    assert losses[0] == pytest.approx(other["losses"][0], abs=1e-3)
    assert losses == pytest.approx(other["losses"], abs=0.02)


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
