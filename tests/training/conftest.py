import functools
import itertools
import json

import material
import pytest
from libraries import TARGET
from ranks import ROOT, Job

# A family with experts whose tiny model the target can import.
MOE = "mixtral" if TARGET == "nemo2" else "qwen3_moe"
TASKS = ["pretrain", "sft"] if TARGET == "megatron" else ["pretrain", "sft", "lora"]


def tiny_config(family):
    return json.loads((ROOT / f"tests/data/tiny-models/{family}.json").read_text())


class Lab:
    """Makes jobs of tiny models that share their inputs and a cache."""

    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()
        self.examples = material.save_examples(folder / "examples")
        self.texts = [material.save_indexed_text(folder / "text" / name, seed=seed) for seed, name in enumerate("ab")]
        self.model = functools.cache(self.model)
        self.unbroken = functools.cache(self.unbroken)

    def model(self, family="llama"):
        layers = {"num_hidden_layers": 4} if family == "llama" else {}
        return material.save_model(self.folder / family, tiny_config(family) | layers)

    def job(self, task, weights=None, **keys):
        if task not in TASKS:
            pytest.skip(f"{TARGET} has no {task}")
        weights = weights or self.model()
        plan = {
            "model": {"hf_config": str(weights), "hf_id": str(weights)},
            "task": task,
            "data": [3, str(self.texts[0]), 1, str(self.texts[1])] if task == "pretrain" else str(self.examples),
            "seq_len": 64,
            "global_batch": 4,
            "steps": 12,
            "learning_rate": 0.005,
            "eval_interval": 6,
            "eval_batches": 1,
        }
        plan = {key: value for key, value in (plan | keys).items() if value is not None}
        return Job(self.folder / f"job-{next(self.numbers)}", self.folder / "cache", plan)

    def unbroken(self, task, family="llama", **keys):
        """A run to compare others with, made only once."""
        return self.job(task, self.model(family), **keys).run()

    def reference(self, task, family="llama"):
        return self.unbroken(task, family)

    def imported(self, family="llama"):
        """The model's weights in the target's format."""
        return (self.reference("sft", family).folder / "prepared/weights").resolve()


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("lab"))


@pytest.fixture(params=TASKS)
def task(request):
    return request.param
