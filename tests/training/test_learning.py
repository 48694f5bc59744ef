"""What a run learns is what its plan says, however it is laid out."""

import re

import pytest
import results
from conftest import MOE
from libraries import TARGET
from ranks import Job, cli

# BF16 rounds differently in each layout, and the differences grow as the runs go on.
ROUNDING = 0.02
LAYOUTS = {
    "dp": {"gpus": 2},
    "tp": {"gpus": 2, "tp": 2},
    "pp": {"gpus": 2, "pp": 2, "vp": 2},
    "recompute": {"recompute_layers": 3},
    "plain optimizer": {"distributed_optimizer": False, "recompute_modules": ["mlp"]},
}


def from_same_weights(lab, task, family="llama"):
    """Each layout draws other random weights. Adapters are random too, but start without effect."""
    if task != "pretrain":
        return {}
    return {"initial_checkpoint": str(lab.imported(family)), "initial_weights_only": True}


def test_the_loss_falls(lab, task):
    run = lab.reference(task)
    assert list(run.losses) == list(range(1, 13))
    assert run.losses[12] < 0.9 * run.losses[1]
    assert re.search(r"val_loss: \d|validation loss at iteration 6", run.log)
    assert "meshplan: training finished" in run.log


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_losses_of_one_rank(lab, task, layout):
    keys = from_same_weights(lab, task)
    if task == "lora" and layout in ("tp", "pp"):  # so that these draw the same adapters, all resume one first step
        keys = {"checkpoint_dir": str(lab.job(task, steps_per_job=1).run().checkpoints)}
    one_rank = lab.unbroken(task, **keys) if task == "pretrain" else lab.reference(task)
    losses = lab.job(task, **keys, **LAYOUTS[layout]).run().losses
    assert len(losses) >= 11
    assert losses == pytest.approx({step: one_rank.losses[step] for step in losses}, abs=ROUNDING)


def test_experts_can_be_spread(lab):
    losses = lab.job("sft", lab.model(MOE), gpus=2, ep=2).run().losses
    assert losses == pytest.approx(lab.reference("sft", MOE).losses, abs=3 * ROUNDING)


def test_the_micro_batch_leaves_unpacked_examples_their_weights(lab):
    one, four = (lab.job("sft", packed_sequences=False, micro_batch=size).run().losses for size in (1, 4))
    assert four == pytest.approx(one, abs=ROUNDING)


@pytest.mark.parametrize("family", ["llama", MOE])
@pytest.mark.parametrize("task", ["pretrain", "sft"])
def test_every_weight_learns(lab, task, family):
    before = results.weights(lab.imported(family))
    after = results.weights(lab.job(task, lab.model(family), **from_same_weights(lab, task, family)).run().checkpoints)
    assert before.keys() == after.keys()
    # Weight decay alone would only shrink them.
    assert [key for key in before if not (after[key].abs() > before[key].abs()).any()] == []


@pytest.mark.parametrize(
    "keys",
    [{}, {"recompute_layers": 3}, {"recompute_modules": ["mlp"], "lora_targets": ["linear_fc1"]}],
    ids=["plain", "recomputed layers", "recomputed modules"],
)
def test_every_adapter_learns_and_nothing_else(lab, keys):
    """That the base stays as it was shows in test_resuming.py, where it is loaded anew in the middle of a run."""
    job = lab.job("lora", steps_per_job=6, **keys).run()
    before = results.weights(job.checkpoints)
    after = results.weights(job.train().checkpoints)
    targets = keys.get("lora_targets", ["linear_qkv", "linear_proj", "linear_fc1", "linear_fc2"])
    assert sorted(re.search(r"layers\.(\d).*\.(\w+)\.adapter\.(\w+)", key).groups() for key in after) == sorted(
        (layer, target, half) for layer in "0123" for target in targets for half in ("linear_in", "linear_out")
    )
    assert results.idle_adapters(after) == []
    assert [key for key in before if before[key].equal(after[key])] == []


@pytest.mark.parametrize(
    ("task", "keys"),
    [("pretrain", {}), ("pretrain", {"data": "mock"}), ("sft", {}), ("sft", {"packed_sequences": False}), ("lora", {})],
)
def test_seeds_give_different_runs_and_one_seed_the_same(lab, task, keys):
    first, again, second = (lab.job(task, steps=3, seeds=[seed], **keys).run().losses for seed in (1, 1, 2))
    assert first == again
    assert all(first[step] != second[step] for step in first)


def test_a_custom_moe_balances_its_load(lab):
    sizes = {"num_layers": 2, "hidden_size": 64, "num_attention_heads": 4, "vocab_size": 512, "num_moe_experts": 4}
    run = lab.job("pretrain", model=sizes, tokenizer="none", steps=3).run()
    off = lab.job("pretrain", model=sizes | {"moe_aux_loss_coeff": 0}, tokenizer="none", steps=3).run()
    routers, unbalanced = (
        [tensor for key, tensor in results.weights(each.checkpoints).items() if "router" in key] for each in (run, off)
    )
    assert len(routers) == 2
    assert not any(one.equal(other) for one, other in zip(routers, unbalanced, strict=True))
    if TARGET == "nemo2":
        assert (results.last_checkpoint(run.checkpoints).parent / "context/io.json").exists()


@pytest.mark.skipif(TARGET != "bridge", reason="only Bridge saves a run_config.yaml")
@pytest.mark.parametrize("family", ["llama", MOE])
def test_a_saved_config_imports_to_a_plan_that_learns_the_same(lab, tmp_path, family):
    run = lab.job("pretrain", lab.model(family), overrides={"optimizer.adam_beta1": 0.5}).run()
    imported = cli("import", results.last_checkpoint(run.checkpoints) / "run_config.yaml", "--gpu", "h100")
    assert imported["unsupported"] == imported["unresolved"] == []
    plan = imported["plan"] | {"checkpoint_dir": str(tmp_path / "saved")}
    assert Job(tmp_path, lab.folder / "cache", plan).run().losses == run.losses
