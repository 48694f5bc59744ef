"""The jobs to check, and how to run each one's Python in a process of its own."""

import ast
import functools
import gc
import importlib
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from unittest import mock

from absent import RELEASE

ROOT = Path(__file__).resolve().parents[2]
CLI = ROOT / "build/dev/bin/meshplan-cli"
MODELS = {
    key: model["config"]
    for key, model in json.loads((ROOT / "resources/catalog/models.json").read_text())["models"].items()
}
SHAPE = (
    "num_layers",
    "hidden_size",
    "ffn_hidden_size",
    "num_attention_heads",
    "num_query_groups",
    "kv_channels",
    "num_moe_experts",
    "moe_router_topk",
    "moe_ffn_hidden_size",
    "gated_linear_unit",
    "share_embeddings_and_output_weights",
)
SIZES = {
    "tp": "tensor_model_parallel_size",
    "pp": "pipeline_model_parallel_size",
    "vp": "virtual_pipeline_model_parallel_size",
    "cp": "context_parallel_size",
    "ep": "expert_model_parallel_size",
    "etp": "expert_tensor_parallel_size",
}
# Settings that no preset has, each on top of a recommended plan.
VARIATIONS = [
    "--model llama3-8b --data /d/text --validation-data /d/valid --seeds 1,2 --chain 2 --steps-per-job 9 "
    "--target-loss 3 --initial-checkpoint /c --learning-rate 1e-4 --tensorboard --wandb-project p --nsys "
    "--memory-profile",
    "--model llama3-8b --data /d/text --initial-checkpoint /c --initial-weights-only --fsdp --cuda-graphs false",
    "--model llama3-8b --initial-checkpoint /c --fsdp false",
    "--model llama3-70b --task lora --data /d/examples --pp 4 --vp 5",
    "--model llama3-8b --task sft --data /d/examples --cp 2",
    "--model llama3-8b --task lora --data /d/examples --packed-sequences false --lora-targets linear_fc1 --seeds 3",
    "--model llama3-8b --distributed-optimizer false --precision-aware-optimizer false --overlap-grad-reduce "
    "false --cross-entropy native",
    "--model llama3-8b --cp 2 --cp-comm-type a2a --use-tp-pp-dp-mapping --nccl-config /n.yaml --fsdp false",
    "--model llama3-8b --cuda-graphs --fsdp false",
    "--model deepseek-v3 --cuda-graphs --cuda-graph-scope null --moe-routing natural --moe-a2a-overlap",
    '--model {"base":"deepseek-v3","q_lora_rank":0}',
    "--model qwen3-30b-a3b --cuda-graphs --cuda-graph-scope null --moe-routing natural --moe-dispatcher alltoall "
    "--moe-a2a-overlap false",
    "--model llama3-8b --precision fp8-ss --fp8-activation-input",
    "--model llama3-8b --gpu b200 --precision fp8-mx --quantized-weights false",
    "--model llama3-70b --pp 4 --vp 1 --first-stage-layers 18 --last-stage-layers 18 --recompute-layers 2",
    "--model qwen3-30b-a3b --data /d/text --moe-dispatcher deepep --recompute-modules moe_act --cuda-graphs false",
]


def cli(*words, plan=None):
    done = subprocess.run([CLI, *words, "--json"], input=json.dumps(plan), capture_output=True, text=True, check=False)
    return json.loads(done.stdout)


def cases(target):
    """(name, plan) for each preset, example, catalogue model and task, imported or custom model, and variation."""
    catalog = cli("catalog")
    trainer = {"target": target, "release": RELEASE}
    for preset in catalog["presets"]:
        if (preset["target"], preset["release"]) == (target, RELEASE):
            yield "preset {model} {task} {gpu} {gpus} {precision} {variant}".format(**preset), preset["plan"]
    for example in catalog["examples"]:
        yield f"example {example['name']}", cli("new", "--example", example["name"])["plan"] | trainer

    def recommended(*words):
        gpu = () if "--gpu" in words else ("--gpu", "h100")
        return cli("new", "--target", target, "--release", RELEASE, *gpu, *words)["plan"]

    for model in catalog["models"]:
        for task in model["tasks"].get(target, []):
            yield f"model {model['id']} {task}", recommended("--model", model["id"], "--task", task)
        bare = {key: value for key, value in MODELS[model["id"]].items() if key not in ("family", "hf_id")}
        yield f"custom like {model['id']}", recommended("--model", json.dumps(bare))
        yield (
            f"custom from {model['id']}",
            recommended("--model", json.dumps({"base": model["id"], "vocab_size": 64000})),
        )
    for name, config in json.loads((ROOT / "tests/data/huggingface.json").read_text()).items():
        with tempfile.NamedTemporaryFile("w") as file:
            print(json.dumps(config | {"_name_or_path": MODELS[name]["hf_id"]}), file=file, flush=True)
            for task in ("pretrain", "lora"):
                yield (
                    f"imported {name} {task}",
                    recommended("--model", json.dumps({"hf_config": file.name}), "--task", task),
                )
    for flags in VARIATIONS:
        yield f"variation {flags}", recommended(*flags.split())


class Guard(ast.NodeTransformer):
    """Makes each assignment to an attribute ask first whether the library has it."""

    def visit_Assign(self, node):
        targets = [target for target in node.targets if isinstance(target, ast.Attribute)]
        return [*(ast.parse(f"must_exist({ast.unparse(t.value)}, {t.attr!r})").body[0] for t in targets), node]


def load(file, must_exist, as_name="train"):
    """Runs a generated file and returns it as a module."""
    module = sys.modules[as_name] = type(sys)(as_name)
    module.must_exist = must_exist
    exec(compile(Guard().visit(ast.parse(Path(file).read_text())), file, "exec"), vars(module))
    return module


def load_preparing_steps(must_exist):
    """They must load and call the converter rightly. tests/training runs them, and the checks of what they leave."""
    sys.modules["start"] = mock.Mock()
    if Path("import.py").exists():
        load("import.py", must_exist, "import").convert(Path("weights"))
    if Path("prepare.py").exists():
        load("prepare.py", must_exist, "prepare")


def exported():
    """The variables that train.sbatch sets to plain values."""
    return dict(re.findall(r"^export (\w+)='?([^\s'$]*)'?$", Path("train.sbatch").read_text(), re.MULTILINE))


def expect_plan(config, plan):
    """The library ended up with the plan's sizes, and with the model that meshplan estimated."""
    model = plan["model"]
    shape = MODELS[model] if isinstance(model, str) else MODELS.get(model.get("base"), {}) | model
    wanted = {name: plan[key] for key, name in SIZES.items()} | {key: shape[key] for key in SHAPE if key in shape}
    if not shape.get("num_moe_experts"):
        del wanted["expert_tensor_parallel_size"]
    if shape.get("multi_latent_attention"):  # which has widths of its own
        wanted.pop("kv_channels", None)
    wrong = {
        name: getattr(config, name) for name, value in wanted.items() if (getattr(config, name) or 1) != (value or 1)
    }
    assert not wrong, f"differs from the plan: {wrong}"
    assert config.vocab_size >= shape["vocab_size"], f"a vocabulary of {config.vocab_size}"
    assert bool(config.fp8) == plan["precision"].startswith("fp8"), f"fp8 is {config.fp8}"


def enter_job(folder, plan):
    """Turns this process into the first task of the job in the current folder."""
    with open(os.devnull, "w") as quiet:
        for stream in (1, 2):
            os.dup2(quiet.fileno(), stream)
    sys.path.insert(0, folder)
    os.environ.update(exported(), NEMO_HOME=folder, WORLD_SIZE=str(plan.get("gpus", 8)), RANK="0")


def run_case(work):
    check, name, plan = work
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        verdict = cli("check", "-", plan=plan)
        if not verdict["valid"]:
            return name, f"refused by meshplan ({verdict['issues'][0]['rule']})", []
        cli("render", "-", "--out", ".", plan=plan)
        enter_job(folder, plan)
        try:
            return name, "passed", check(verdict["plan"], name) or []
        except BaseException:
            return name, "FAILED", [traceback.format_exc(-int(os.environ.get("FRAMES", "1")))[35:]]


def forks():
    """A pool that gives each task a fresh copy of this process."""
    gc.freeze()  # or each would walk, and so copy, all of it
    return multiprocessing.get_context("fork").Pool(maxtasksperchild=1)


def run_all(target, check):
    """`check(plan, name)` runs in the job's folder. Returns whether all passed, and a count of what they returned."""
    work = [(check, name, plan) for name, plan in cases(target) if re.search(sys.argv[1] if sys.argv[1:] else "", name)]
    outcomes, findings = Counter(), Counter()
    with forks() as pool:
        spoiled = pool.apply(run_case, [(functools.partial(misspelt, check), *next(cases(target)))])
        assert re.search("context.paralel.size|SystemExit: 2", "".join(spoiled[2])), spoiled
        for name, outcome, details in pool.imap(run_case, work):
            outcomes[f"{name.split()[0]}: {outcome}"] += 1
            if outcome == "FAILED":
                print(f"FAILED {name}\n{details[0]}", flush=True)
            else:
                findings.update(details)
    print(target, RELEASE, json.dumps(outcomes, indent=1, sort_keys=True))
    return not any("FAILED" in outcome for outcome in outcomes), findings


def pretend_gpu(plan):
    """Answers the libraries' questions about the device, which is absent."""
    import types

    import torch

    major = 8 if plan["gpu"].startswith("a") else 9 if plan["gpu"].startswith("h") else 10
    name = "NVIDIA " + plan["gpu"].upper()
    torch.cuda.get_device_capability = lambda *_: (major, 0)
    torch.cuda.get_device_name = lambda *_: name
    torch.cuda.get_device_properties = lambda *_: types.SimpleNamespace(major=major, minor=0, name=name)
    torch.cuda.current_device = lambda: 0

    class FusedAdam:
        """Megatron reads from this signature whether the precision-aware optimizer exists."""

        def __init__(self, master_weight_dtype, exp_avg_dtype, exp_avg_sq_dtype, use_decoupled_grad): ...

    importlib.import_module("transformer_engine.pytorch.optimizers").FusedAdam = FusedAdam


def misspelt(check, plan, name):
    """Checks the check: this job must not pass."""
    for file in (Path("train.py"), *Path().glob("flags.txt")):
        file.write_text(re.sub(r"context(.)parallel", r"context\1paralel", file.read_text()))
    return check(plan, name)
