"""Builds each job's recipe in NeMo, lets it validate, and compares the presets with NeMo's own performance scripts."""

import functools
import inspect
import os
import sys
from unittest import mock

import absent
import jobs
import torch

os.environ["HF_HUB_OFFLINE"] = "1"
absent.install_for_release()
import fiddle
import lightning.pytorch as pl
import scripts_of_nemo
import transformers
from nemo.collections import llm, vlm  # noqa: F401
from nemo.collections.common.tokenizers import AutoTokenizer
from nemo.collections.common.tokenizers.null_tokenizer import NullTokenizer
from nemo.lightning import resume
from nemo.utils import AppState


def must_exist(owner, name):
    if not isinstance(owner, fiddle.Buildable):
        assert hasattr(owner, name), f"{type(owner).__name__} has no {name}"
        return
    # Fiddle takes any name for a class that has **kwargs.
    made = fiddle.get_callable(owner)
    makers = [each.__init__ for each in made.__mro__] if inspect.isclass(made) else [made]
    assert any(name in inspect.signature(each).parameters for each in makers), f"{made.__name__} has no {name}"


def stand_in_for_gpu_and_network(plan):
    jobs.pretend_gpu(plan)

    torch.cuda.memory._record_memory_history = lambda *_, **__: None

    resume._try_restore_tokenizer = lambda model, _: model
    transformers.AutoProcessor.from_pretrained = lambda *_, **__: mock.Mock()
    transformers.CLIPVisionConfig.from_pretrained = lambda *_, **__: transformers.CLIPVisionConfig(
        image_size=336, patch_size=14
    )
    pl.accelerators.CUDAAccelerator.is_available = staticmethod(lambda: True)
    pl.accelerators.CUDAAccelerator.parse_devices = staticmethod(lambda count: list(range(count)))

    @functools.wraps(AutoTokenizer.__init__)
    def numbered(self, *_, **__):
        self.__class__ = NullTokenizer
        self.__init__(1000)

    AutoTokenizer.__init__ = numbered


def start(recipe):
    """NeMo's own way from a recipe to the configuration that it builds the model with, up to the first use of a GPU."""
    built = fiddle.build(recipe)
    model, trainer = built.keywords["model"], built.keywords["trainer"]
    with mock.patch.object(type(trainer), "fit"):
        built()
    trainer.strategy.connect(model)
    model.trainer = trainer
    sizes = trainer.strategy.parallelism
    AppState().tensor_model_parallel_size = sizes.tensor_model_parallel_size
    AppState().context_parallel_size = sizes.context_parallel_size
    AppState().data_parallel_size = (
        trainer.num_nodes
        * trainer.num_devices
        // (sizes.tensor_model_parallel_size * sizes.pipeline_model_parallel_size * sizes.context_parallel_size)
    )
    for callback in trainer.callbacks:
        if type(callback).__name__ == "MegatronCommOverlapCallback":
            callback.setup(trainer, model, "fit")
    return model, trainer, built.keywords["data"]


def check(plan, name):
    stand_in_for_gpu_and_network(plan)
    with (
        mock.patch.object(llm, "import_ckpt", autospec=True),
        mock.patch("nemo.collections.llm.gpt.data.pre_training.validate_dataset_asset_accessibility"),
    ):
        jobs.load_preparing_steps(must_exist)
        model, trainer, data = start(jobs.load("train.py", must_exist).recipe)
    jobs.expect_plan(getattr(model.config, "language_transformer_config", model.config), plan)
    assert (data.global_batch_size, data.seq_length) == (plan["global_batch"], plan["seq_len"])
    assert trainer.num_nodes * trainer.num_devices == plan["gpus"]
    return scripts_of_nemo.differences(plan, (model, trainer, data), start) if name.startswith("preset") else []


if __name__ == "__main__":
    passed, differences = jobs.run_all("nemo2", check)
    sys.exit(0 if scripts_of_nemo.explain(differences) and passed else 1)
