"""Trains every pair of features on one Hopper GPU, through the jobs' own batch scripts. docs/proof.md explains it.

check.py render FOLDER --cli PROGRAM              writes the jobs; it needs no GPU and no library
check.py run FOLDER --python 26.12=PYTHON ...     runs them, with the same path for FOLDER
"""

import argparse
import itertools
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pairs

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "training"))
TRAINERS = ("nemo2-25.09", "bridge-26.08", "bridge-26.12", "megatron-26.12")
JOB_IDS = itertools.count(1)
JOB_SECONDS = 300
OWN_ANSWERS = {"count": 8, "length": 60}


def render(arguments):
    folder = arguments.folder
    for name, config in pairs.CONFIGS.items():
        (folder / "models" / name).mkdir(parents=True, exist_ok=True)
        (folder / "models" / name / "config.json").write_text(json.dumps(config))
    profile = ["--runtime", "none", "--cache-dir", folder / "cache", "--secrets-file", folder / "no-secrets"]
    jobs = []
    for trainer in TRAINERS:
        rows, count = pairs.covering_rows(arguments.cli, trainer, folder)
        print(f"{trainer}: {len(rows)} plans hold {count} pairs")
        whole = pairs.PLAIN | {"task": "sft"}
        long = pairs.plan_of(trainer, whole, folder) | {"steps": 100, "eval_interval": 50}

        plans = {"long": (whole, long), "interrupted": (whole, long)}
        imported = pairs.PLAIN | {"task": "lora" if any(row["task"] == "lora" for row in rows) else "sft"}
        own = {"data": str(folder / "own-answers"), "global_batch": 2, "eval_interval": None, "eval_batches": 0}
        plans["first-loss"] = (imported, pairs.plan_of(trainer, imported, folder) | own)
        plans |= {pairs.name_of(row): (row, pairs.plan_of(trainer, row, folder)) for row in rows}
        for name, (row, plan) in plans.items():
            out = folder / "jobs" / f"{trainer}-{name}"
            shutil.rmtree(out, ignore_errors=True)
            command = [arguments.cli, "render", "-", "--out", out, *profile]
            subprocess.run(command, input=json.dumps(plan), text=True, stdout=subprocess.DEVNULL, check=True)
            jobs.append({"trainer": trainer, "name": name, "row": row})
    (folder / "jobs.json").write_text(json.dumps(jobs))


def make_inputs(arguments):
    import material

    folder = arguments.folder
    for name, config in pairs.CONFIGS.items():
        material.save_model(folder / "models" / name, config)
    material.save_examples(folder / "examples", training=2000, validation=200)
    material.save_indexed_text(folder / "text")
    loss = material.save_own_answers(folder / "models/dense", folder / "own-answers", **OWN_ANSWERS)
    (folder / "own-answers/loss").write_text(str(loss))


def print_idle_adapters(arguments):
    import results

    adapters = results.weights(arguments.folder)
    print("idle:", *(results.idle_adapters(adapters) if adapters else ["there are none"]))


class Job:
    def __init__(self, arguments, trainer, name, row):
        self.trainer, self.name, self.row = trainer, name, row
        self.root = arguments.folder
        self.folder = self.root / "jobs" / f"{trainer}-{name}"
        self.python = dict(arguments.python).get(trainer.partition("-")[2])
        self.log = ""
        self.problem = None
        self.idle_adapters = ""

    def run_step(self, step, interrupt_at=None):
        import results

        job_id = next(JOB_IDS)
        path = f"{HERE / 'slurm'}:{Path(self.python).parent}:{os.environ['PATH']}"
        variables = {"PATH": path, "SLURM_JOB_ID": str(job_id), "SLURM_JOB_NAME": step, "SLURM_JOB_NODELIST": "here"}
        log = self.folder / f"{job_id}-{step}.log"
        with log.open("w") as output:
            batch = subprocess.Popen(
                ["bash", f"{step}.sbatch", "runs/check"],
                cwd=self.folder,
                env=os.environ | variables | {"OMP_NUM_THREADS": "1"},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        deadline = time.monotonic() + JOB_SECONDS
        while batch.poll() is None and time.monotonic() < deadline:
            time.sleep(0.2)
            if interrupt_at and interrupt_at in results.losses(log.read_text(errors="replace")):
                batch.send_signal(signal.SIGUSR1)  # as Slurm does before the time limit
                interrupt_at = None
        if batch.poll() is None:
            os.killpg(batch.pid, signal.SIGKILL)
        self.log += log.read_text(errors="replace")
        if batch.wait() != 0:
            errors = re.findall(
                r"^(?:\[rank0\]: )?([\w.]*(?:Error|Exception)\b.*|meshplan: .*)", self.log, re.MULTILINE
            )
            self.problem = f"{step} ended with {batch.returncode}: {errors[-1][:300] if errors else log}"

    def preparation(self):
        """Jobs that agree on this share their weights and data, so that one of them prepares for all."""
        row = self.row
        kind = "examples" if row["task"] in ("sft", "lora") else row["task"]
        pads_packs = kind == "examples" and row["graphs"] != "no-graphs"
        return self.trainer, kind, row["model"], row["packing"], pads_packs, self.name == "first-loss"

    def prepare(self):
        for step in ("import", "prepare"):
            if not self.problem and (self.folder / f"{step}.sbatch").exists():
                self.run_step(step)
        return self

    def train(self, preparing):
        first = preparing.result()
        self.problem = first.problem if not first.has_prepared() else None
        if self.problem:
            return self
        if first is not self and (first.folder / "prepared").exists():
            shutil.copytree(first.folder / "prepared", self.folder / "prepared", symlinks=True)
        self.run_step("train", interrupt_at=5 if self.name == "interrupted" else None)
        if not self.problem and (self.row["run"] == "resumed" or self.name == "interrupted"):
            self.run_step("train")
        if not self.problem and self.row["task"] == "lora":  # only the library's Python can read its checkpoints
            command = [self.python, __file__, "adapters", self.folder / "checkpoints"]
            self.idle_adapters = (
                subprocess.run(command, capture_output=True, text=True, check=True).stdout.partition("idle:")[2].strip()
            )
        return self

    def has_prepared(self):
        return not self.problem or self.problem.startswith("train")


def judge(job, finished):
    """What is wrong with a job's training, if anything."""
    import results

    if job.problem:
        return job.problem
    by_step = results.losses(job.log)
    losses = list(by_step.values())
    if list(by_step) != list(range(1, len(losses) + 1)) or "training finished" not in job.log:
        return f"it ran the steps {list(by_step)}"
    if not all(map(math.isfinite, losses)) or losses[-1] > 0.95 * losses[0]:
        return f"the loss does not fall: {losses}"
    if job.idle_adapters:
        return f"these adapters never learned: {job.idle_adapters}"
    if job.name == "first-loss":
        expected = float((job.root / "own-answers/loss").read_text())
        return None if abs(losses[0] - expected) < 0.02 else f"the first loss is {losses[0]}, not {expected}"
    if job.name == "interrupted" and "asked to stop" not in job.log:
        return "it was not stopped"
    other = "long" if job.name in ("long", "interrupted") else pairs.name_of(pairs.baseline_of(job.row))
    plain = results.losses(finished[job.trainer, other].log) if (job.trainer, other) in finished else by_step
    # Dropped tokens change the model, and FSDP and FP8 weights are drawn differently.
    share = 0.25 if job.row["routing"] == "token-drop" else 0.1
    if abs(losses[-1] - plain[len(losses)]) > share * (losses[0] - losses[-1]):
        return f"its losses {losses} are not the plain job's {list(plain.values())}"
    return None


def run(arguments):
    import results

    jobs = [Job(arguments, **entry) for entry in json.loads((arguments.folder / "jobs.json").read_text())]
    jobs = [job for job in jobs if job.python and re.search(arguments.only, job.folder.name)]
    # The older transformers writes files that the newer reads.
    subprocess.run([min(arguments.python)[1], __file__, "inputs", arguments.folder], check=True)
    with ThreadPoolExecutor(arguments.parallel) as pool:
        preparing = {}
        for job in jobs:
            if job.preparation() not in preparing:
                preparing[job.preparation()] = pool.submit(job.prepare)
        finished = {}
        failures = 0
        # Each job comes after the plain job that it is compared with.
        for job in pool.map(lambda job: job.train(preparing[job.preparation()]), jobs):
            problem = judge(job, finished)
            if problem:
                failures += 1
            else:
                finished[job.trainer, job.name] = job
            losses = list(results.losses(job.log).values()) or [math.nan]
            verdict = f"FAILED: {problem}" if problem else "passed"
            print(f"{job.folder.name}: {losses[0]:.3f} to {losses[-1]:.3f}, {verdict}", flush=True)
    print(f"{len(jobs) - failures} passed, {failures} failed")
    return 1 if failures else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=["render", "run", "inputs", "adapters"])
    parser.add_argument("folder", type=lambda name: Path(name).absolute())
    parser.add_argument("--cli", default="meshplan-cli")
    parser.add_argument(
        "--python",
        action="append",
        type=lambda text: tuple(text.split("=", 1)),
        metavar="RELEASE=PYTHON",
        help="the path of a program `python` that has the libraries of that release",
    )
    parser.add_argument("--only", default="", metavar="PATTERN", help="run the jobs whose names match")
    parser.add_argument("--parallel", type=int, default=min(16, os.cpu_count()), help="jobs at a time, 2 GiB each")
    arguments = parser.parse_args()
    if arguments.verb == "run" and not arguments.python:
        parser.error("run needs --python")
    return {"render": render, "run": run, "inputs": make_inputs, "adapters": print_idle_adapters}[arguments.verb](
        arguments
    )


if __name__ == "__main__":
    sys.exit(main())
