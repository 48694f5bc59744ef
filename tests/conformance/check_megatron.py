"""Gives each job's flags to Megatron-LM's parser and configurations, which validate them as they do before training."""

import argparse
import functools
import importlib
import inspect
import sys
from unittest import mock

import absent
import jobs

absent.install_for_release()
import torch
from megatron.training.arguments import add_megatron_arguments
from transformers import AutoTokenizer  # noqa: F401

# The parser reads its help from its own source, which would take most of each job's time.
inspect.getsource = functools.cache(inspect.getsource)
add_megatron_arguments(argparse.ArgumentParser())


def check(plan, _):
    jobs.pretend_gpu(plan)
    sys.modules["start"] = mock.Mock()
    launch = jobs.load("train.py", hasattr).launch
    with mock.patch.object(torch.cuda, "is_available", return_value=True):
        config = importlib.import_module("driver").configure(launch.flags, launch.without_flag)
        config.finalize()
    jobs.expect_plan(config.model, plan)
    assert (config.train.global_batch_size, config.data.dataset.sequence_length) == (
        plan["global_batch"],
        plan["seq_len"],
    )


if __name__ == "__main__":
    sys.exit(0 if jobs.run_all("megatron", check)[0] else 1)
