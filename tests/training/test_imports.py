"""An imported model computes what transformers computes."""

import material
import pytest
from libraries import TARGET

FAMILIES = {
    "bridge": ["llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "deepseek_v3", "gpt_oss"],
    "nemo2": ["llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "deepseek_v3", "llama4"],
}
EXAMPLES = 8
LENGTH = 32
ROUNDING = 0.015


def first_loss(lab, weights, data, task="sft", **keys):
    return lab.job(task, weights, data=str(data), steps=1, eval_interval=None, eval_batches=0, **keys).run().losses[1]


@pytest.mark.parametrize("family", FAMILIES[TARGET])
def test_the_first_loss_is_that_of_transformers(lab, tmp_path, family):
    expected = material.save_own_answers(lab.model(family), tmp_path, EXAMPLES, LENGTH)
    loss = first_loss(lab, lab.model(family), tmp_path, packed_sequences=False, global_batch=EXAMPLES)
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
