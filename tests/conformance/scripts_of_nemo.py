"""Runs NeMo's performance script for a preset, and lists where its recipe and environment differ from ours."""

import dataclasses
import enum
import importlib.util
import os
import re
import runpy
import sys
from pathlib import Path
from unittest import mock

import jobs
import nemo_run
import torch

FLAGS = {
    "gpus": "-ng",
    "gpus_per_node": "-gn",
    "tp": "-tp",
    "pp": "-pp",
    "cp": "-cp",
    "vp": "-vp",
    "ep": "-ep",
    "micro_batch": "-mb",
    "global_batch": "-gb",
    "steps": "-ms",
    "cuda_graphs": "-cg",
    "fsdp": "-fsdp",
    "user_buffers": "-ubr",
    "sharp": "-sharp",
    "recompute_layers": "-rl",
    "offload_layers": "-ol",
    "fsdp_keep_transpose_cache": "--keep_fsdp_fp8_transpose_cache",
}


def their_job(plan):
    """The recipe and variables that the script would submit, or None if the release has no script for the model."""
    task = "pretrain" if plan["task"] == "pretrain" else "finetune"
    module = f"scripts.performance.llm.{task}_{plan['model'].replace('-', '_')}"
    if importlib.util.find_spec(module) is None:
        return None
    sys.argv = ["", "-a", "a", "-p", "p", "-g", plan["gpu"], "-c", plan["precision"].split("-")[0], "-hf", "unused"]
    sys.argv += [word for key, flag in FLAGS.items() for word in (flag, str(plan[key]))]
    sys.argv += ["-f", plan["task"]] if task == "finetune" else []
    sys.argv += ["-et", str(plan["etp"])] if plan["ep"] > 1 else []
    sys.argv += ["-rm", *plan["recompute_modules"]] if plan["recompute_modules"] else []
    # The wheel leaves out the scripts' tables, so the flags give every value.
    with mock.patch.object(nemo_run, "Experiment") as experiment, mock.patch("subprocess.run"):
        runpy.run_module(module, run_name="__main__")
    added = experiment.return_value.__enter__.return_value.add.call_args
    recipe, executor = added.args[0], added.kwargs["executor"]
    for plugin in added.kwargs["plugins"]:
        plugin.setup(recipe, executor)
    return recipe, executor.env_vars


def plain(value):
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name, None)) for field in dataclasses.fields(value)}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "layout"):
        return str(value.layout)
    if value is None or isinstance(value, int | float | str | dict | enum.Enum | torch.dtype):
        return value
    return getattr(getattr(value, "func", value), "__name__", type(value).__name__)


def fields(started, variables):
    model, trainer, data = started
    parts = {"model": model.config, "optimizer": model.optim.config, "ddp": trainer.strategy.ddp_config}
    found = {f"{part}.{key}": value for part, config in parts.items() for key, value in plain(config).items()}
    for part, owner in (
        ("strategy", trainer.strategy),
        ("data", data),
        ("peft", model.model_transform),
        ("scheduler", model.optim.lr_scheduler),
    ):
        found |= {
            f"{part}.{key}": plain(value)
            for key, value in getattr(owner, "__dict__", {}).items()
            if not key.startswith("_") and key not in ("parallelism", "ddp_config", "config")
        }
    found |= {
        f"trainer.{key}": getattr(trainer, key)
        for key in (
            "num_nodes",
            "num_devices",
            "max_steps",
            "limit_val_batches",
            "val_check_interval",
            "log_every_n_steps",
        )
    }
    found |= {f"callback.{type(callback).__name__}": True for callback in trainer.callbacks}
    for callback in trainer.callbacks:
        if hasattr(callback, "tp_comm_overlap_cfg"):
            found["tp_comm_overlap_cfg"] = plain(callback.tp_comm_overlap_cfg)
    return found | {f"env.{name}": str(value) for name, value in variables.items()}


def differences(plan, started, start):
    ours = fields(started, jobs.exported())
    for name in jobs.exported():
        del os.environ[name]
    try:
        job = their_job(plan)
        if job is None:
            return [("no script", "")]
        recipe, variables = job
        os.environ.update({name: str(value) for name, value in variables.items()})
        recipe.resume = None  # it would look for the imported checkpoint
        theirs = fields(start(recipe), variables)
    except Exception as error:
        return [("their script fails", f"{plan['model']} {plan['task']}: {str(error)[:110]!r}")]
    keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
    return [
        ("compared", ""),
        *(
            (key, f"{plan['model']} {plan['task']}: ours {ours.get(key)!s:.40}, theirs {theirs.get(key)!s:.40}")
            for key in keys
        ),
    ]


def explain(found):
    """Prints each difference with its reason from differences.md. Returns whether all have one."""
    rows = [
        line.split(" | ")
        for line in Path(__file__).with_name("differences.md").read_text().splitlines()
        if line.startswith("| `")
    ]
    reasons = {key: row[1].rstrip(" |") for row in rows for key in re.findall("`(.*?)`", row[0])} | {
        "compared": "",
        "no script": "",
    }
    for key in sorted({key for key, _ in found}):
        examples = {example: count for (each, example), count in found.items() if each == key}
        print(f"{key} ({sum(examples.values())} presets): {reasons.get(key, 'UNEXPLAINED')}")
        if key not in reasons or key == "their script fails":
            print(*(f"    {example}" for example in examples), sep="\n")
    return all(key in reasons for key, _ in found)
