"""Gives a tiny model continued pre-training, chat SFT and LoRA on one GPU, and checks each export.

exports.py render FOLDER --cli PROGRAM     writes the jobs; it needs no GPU and no library
exports.py run FOLDER --python PYTHON      runs them, with the same path for FOLDER, and itself under that PYTHON
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from types import SimpleNamespace

import check
import pairs

ROUNDING = 0.02
PRETRAININGS = {"pretrain": {}, "muon": {"optimizer": "muon"}, "fp8": {"precision": "fp8-cs"}}
TRAININGS = {
    **{
        f"{target}-{name}": {"target": target, "task": "pretrain"} | keys
        for target in ("bridge", "megatron")
        for name, keys in PRETRAININGS.items()
    },
    "bridge-sft": {"target": "bridge", "task": "sft"},
    "megatron-sft": {"target": "megatron", "task": "sft"},
    "bridge-lora": {"target": "bridge", "task": "lora"},
    "bridge-adapter": {"target": "bridge", "task": "lora", "export": "adapter"},
}


def data_of(task, folder):
    if task != "pretrain":
        return {"data": str(folder / task), "packed_sequences": False}
    blend = [2, str(folder / "web"), 1, str(folder / "code.parquet")]
    return {"data": blend, "validation_data": str(folder / "held-out.jsonl"), "lr_schedule": "wsd"}


def render(folder, cli):
    model = folder / "chatting"
    model.mkdir(parents=True, exist_ok=True)
    (model / "config.json").write_text(json.dumps(pairs.CONFIGS["dense"]))
    profile = ["--runtime", "none", "--cache-dir", folder / "cache", "--secrets-file", folder / "no-secrets"]
    for name, keys in TRAININGS.items():
        out = folder / "jobs" / name
        plan = {"model": {"hf_config": str(model), "hf_id": str(model)}, "initial_checkpoint": str(model)}
        plan |= {"release": "26.12", "gpu": "h100", "gpus": 1, "seq_len": 64, "global_batch": 4}
        plan |= {"steps": 24, "learning_rate": 0.002, "checkpoint_interval": 4, "eval_interval": 12}
        plan["cross_entropy"] = "native"  # Megatron takes Transformer Engine's fused loss only from version 2.19 on
        plan |= {"eval_batches": 1} | data_of(keys["task"], folder) | keys
        shutil.rmtree(out, ignore_errors=True)
        command = [cli, "render", "-", "--out", out, *profile]
        subprocess.run(command, input=json.dumps(plan), text=True, stdout=subprocess.DEVNULL, check=True)


def make_inputs(folder):
    """Returns the validation batch of each task."""
    import journey
    import material

    model = material.save_model(folder / "chatting", pairs.CONFIGS["dense"])
    material.save_tokenizer(model, chats=True)
    journey.save_text(folder, journey.counting_document)
    return {
        "pretrain": journey.save_held_out_text(folder, model, journey.counting_document)[1],
        "sft": journey.save_chats(folder / "sft", model, journey.counting_sentence, seed=1)[1],
        "lora": journey.save_chats(folder / "lora", model, journey.backward_sentence, seed=2)[1],
    }


def train(name, folder, python):
    keys = TRAININGS[name]
    job = check.Job(SimpleNamespace(folder=folder, python=[("26.12", python)]), "-26.12", keys["task"], keys)
    job.folder = folder / "jobs" / name
    if keys["task"] == "pretrain":
        stages = [["import", "tokenizing"], ["prepare"], ["train"], ["export"]]
    else:
        stages = [["import", "prepare"], ["train"], ["export"]]
    with ThreadPoolExecutor() as pool:
        for steps in stages:
            if not job.problem:
                list(pool.map(job.run_step, steps))
    return job


def judge(job, batch):
    import journey
    import results

    if job.problem:
        return False, job.problem
    losses, reported = results.losses(job.log), results.last_validation_loss(job.log)
    (exported,) = job.folder.glob("checkpoints/export/last*")
    loss = journey.loss_in_transformers(exported, batch)
    kept = sorted(int(each.name[5:]) for each in job.folder.glob("checkpoints/iter_*"))
    rounding = ROUNDING * (3 if "precision" in job.row else 1)  # transformers computes without FP8
    passed = abs(loss - reported) < rounding and losses[24] < losses[1] and kept == [20, 24]
    return passed, f"{losses[1]:.3f} to {losses[24]:.3f}; held out {reported:.4f}, exported {loss:.4f}; kept {kept}"


def run(folder, python, only):
    batches = make_inputs(folder)
    failures = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        trainings = [pool.submit(train, name, folder, python) for name in TRAININGS if re.search(only, name)]
        for finished in as_completed(trainings):
            job = finished.result()
            passed, figures = judge(job, batches[job.name])
            failures += not passed
            print(f"{job.folder.name}: {figures}: {'passed' if passed else 'FAILED'}", flush=True)
    return 1 if failures else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=["render", "run"])
    parser.add_argument("folder", type=lambda name: Path(name).absolute())
    parser.add_argument("--cli", default="meshplan-cli")
    parser.add_argument("--python", default=sys.executable, help="a program `python` with the libraries of 26.12")
    parser.add_argument("--only", default="", metavar="PATTERN", help="run the jobs whose names match")
    arguments = parser.parse_args()
    if arguments.verb == "render":
        return render(arguments.folder, arguments.cli)
    return run(arguments.folder, arguments.python, arguments.only)


if __name__ == "__main__":
    sys.exit(main())
