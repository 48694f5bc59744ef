"""Gives jobs' flags to Megatron-LM's own checks. docs/proof.md explains it.

check_megatron.py [COUNT]   every catalogue model, and COUNT seeded random plans that meshplan accepts
check_megatron.py table     writes resources/flags/megatron.json, which the importer reads
"""

import argparse
import collections
import contextlib
import enum
import inspect
import io
import json
import logging
import os
import random
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import torch
from engine import FusedAdam
from megatron.training import global_vars
from megatron.training.arguments import add_megatron_arguments

ROOT = Path(__file__).resolve().parents[2]
CLI = os.environ.get("MESHPLAN_CLI", ROOT / "build/dev/bin/meshplan-cli")
TABLE = ROOT / "resources/flags/megatron.json"
QUICK_COUNT = 150
MODULES = [["core_attn"], ["mlp"], ["moe"], ["layernorm", "moe_act"], ["mla_up_proj"], ["shared_experts"]]
SCOPES = [["attn"], ["mlp"], ["moe"], ["mamba"], ["attn", "moe_router", "moe_preprocess"], ["full_iteration"]]
# Each key is left out, or else takes one of these values.
CHOICES = {
    "precision": ["fp8-ds", "fp8-cs", "fp8-mx", "fp8-ss", "nvfp4"],
    "tp": [2, 4, 8],
    "pp": [2, 4],
    "vp": [2],
    "cp": [2, 4],
    "ep": [2, 8],
    "etp": [1],
    "pipeline_layout": ["auto"],
    "first_stage_layers": [2],
    "embedding_in_split": [True],
    "recompute_layers": [1, 2],
    "recompute_modules": MODULES,
    "offload_layers": [2],
    "fsdp": [True],
    "distributed_optimizer": [False],
    "grad_reduce_in_fp32": [False],
    "precision_aware_optimizer": [True],
    "quantized_weights": [True, False],
    "fp8_activation_input": [True],
    "sequence_parallel": [False],
    "tp_comm_overlap": [True],
    "overlap_grad_reduce": [False],
    "use_tp_pp_dp_mapping": [True],
    "cp_comm_type": ["a2a", "all_gather"],
    "wgrad_deferral_limit": [4],
    "user_buffers": [True],
    "cuda_graphs": [True],
    "cuda_graph_scope": SCOPES,
    "cross_entropy": ["native", "unfused"],
    "gradient_accumulation_fusion": [False],
    "moe_routing": ["forced-balance", "token-drop"],
    "moe_dispatcher": ["allgather", "deepep", "hybridep"],
    "moe_a2a_overlap": [True],
    "data": ["/data/text"],
}


def plain(value):
    if isinstance(value, enum.Enum):
        return str(value)
    return list(value) if isinstance(value, tuple) else value


def table_text():
    """Each flag with its name in a log, its default, and for a switch the value that it sets."""
    lines = []
    for action in add_megatron_arguments(argparse.ArgumentParser(add_help=False))._actions:
        for flag in action.option_strings:
            entry = [action.dest, plain(action.default)]
            if action.nargs == 0:
                entry.append(not flag.startswith("--no-") if action.const is None else action.const)
            lines.append(f"{json.dumps(flag[2:])}: {json.dumps(entry, default=str)}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


def cli(*words, plan=None):
    finished = subprocess.run(
        [CLI, *words, "--json"], input=json.dumps(plan), capture_output=True, text=True, check=False
    )
    return json.loads(finished.stdout)


def refusal(folder, plan):
    """What the library says against the job in `folder`, if anything."""
    exported = dict(re.findall(r"^export (\w+)='?([^\s'$]*)'?$", (folder / "train.sbatch").read_text(), re.MULTILINE))
    gpu = torch.cuda.get_device_properties()
    gpu.major = 9 if plan["gpu"] == "h100" else 10
    global_vars._GLOBAL_ARGS = global_vars._GLOBAL_RUN_CONFIG = None
    with (
        mock.patch.dict(os.environ, exported | {"WORLD_SIZE": str(plan["gpus"])}),
        mock.patch("stopping.survive_term"),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        try:
            launch = runpy.run_path(str(folder / "train.py"))["launch"]
            __import__("driver").configure(launch.flags, launch.without_flag).finalize()
        except (Exception, SystemExit) as error:
            return (
                f"{type(error).__name__}: {error} {errors.getvalue()[-200:] if isinstance(error, SystemExit) else ''}"
            )
    return None


def plans(models):
    common = {"target": "megatron", "gpus": 64, "global_batch": 512, "learning_rate": 1e-4, "tokenizer": "none"}
    for model in models:
        yield common | {"model": model, "gpu": "h100"}
    generator = random.Random(13)
    while True:
        keys = {key: generator.choice(values) for key, values in CHOICES.items() if generator.random() < 0.22}
        if "cuda_graph_scope" in keys:
            keys["cuda_graphs"] = True
        yield common | keys | {"model": generator.choice(models), "gpu": generator.choice(["h100", "b200", "gb200"])}


def check(count, folder):
    models = [model["id"] for model in cli("catalog")["models"]]
    refused = collections.defaultdict(list)
    accepted = 0
    sys.path.insert(0, str(folder))
    # The real Adam has these, and Megatron looks for them. The CPU's trains without.
    options = ["master_weights", "master_weight_dtype", "exp_avg_dtype", "exp_avg_sq_dtype", "use_decoupled_grad"]
    FusedAdam.__signature__ = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in options]
    )
    for plan in plans(models):
        if not cli("render", "-", "--out", folder, plan=plan).get("files"):
            continue
        if reason := refusal(folder, plan):
            refused[re.sub(r"\d+", "N", reason)].append(plan)
        accepted += 1
        if accepted >= len(models) + count:
            break
    for reason, examples in refused.items():
        print(f"{len(examples)} refused with {reason}\n  such as {json.dumps(min(examples, key=len))}")
    print(f"Megatron-LM accepts {accepted - sum(map(len, refused.values()))} of {accepted} jobs")
    return not refused


def main():
    logging.disable(logging.WARNING)
    if sys.argv[1:] == ["table"]:
        TABLE.write_text(table_text())
        return 0
    assert TABLE.read_text() == table_text(), "resources/flags/megatron.json is not the library's"
    with tempfile.TemporaryDirectory() as folder:
        return 0 if check(int(sys.argv[1]) if sys.argv[1:] else QUICK_COUNT, Path(folder, "job")) else 1


if __name__ == "__main__":
    sys.exit(main())
