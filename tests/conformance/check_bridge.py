"""Builds each job's configuration in Megatron-Bridge, which then validates it as it does before training."""

import inspect
import sys
from unittest import mock

import absent
import hub
import jobs

hub.install()
import torch

absent.install_for_release()
import megatron.bridge.recipes  # noqa: F401
from megatron.bridge import AutoBridge
from megatron.bridge.training import config, finetune, pretrain


def must_exist(owner, name):
    assert hasattr(owner, name), f"{type(owner).__name__} has no {name}"


def check(plan, _):
    jobs.pretend_gpu(plan)
    # What would download or train keeps its signature and does nothing.
    with (
        mock.patch.object(pretrain, "pretrain", autospec=True),
        mock.patch.object(finetune, "pretrain", autospec=True),
        mock.patch.object(AutoBridge, "import_ckpt", autospec=True),
    ):
        jobs.load_preparing_steps(must_exist)
        cfg = jobs.load("train.py", must_exist, "__main__").cfg
    if cfg.checkpoint.pretrained_checkpoint:
        cfg.checkpoint.pretrained_checkpoint = "."  # it has to exist
    with mock.patch.object(torch.cuda, "is_available", return_value=True):
        config.runtime_config_update(cfg)
    jobs.expect_plan(cfg.model, plan)
    assert (cfg.train.global_batch_size, cfg.dataset.seq_length) == (plan["global_batch"], plan["seq_len"])
    assert inspect.isclass(sys.modules["callbacks"].Watch)


if __name__ == "__main__":
    sys.exit(0 if jobs.run_all("bridge", check)[0] else 1)
