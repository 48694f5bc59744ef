"""Renders a plan and runs its steps on CPU ranks. Each rank is a fork of this process, which has the library loaded."""

import contextlib
import gc
import importlib
import itertools
import json
import multiprocessing.managers
import os
import re
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import results
from absent import RELEASE
from libraries import TARGET

ROOT = Path(__file__).resolve().parents[2]
CLI = os.environ.get("MESHPLAN_CLI", ROOT / "build/dev/bin/meshplan-cli")
STEP_SECONDS = 240
PORTS = itertools.count(20000)  # they only tell steps apart: nothing listens on them
FORK = multiprocessing.get_context("fork")
if TARGET != "nemo2":
    importlib.import_module("megatron.bridge.recipes")


def cli(*words, plan=None):
    command = [CLI, *map(str, words), "--json"]
    return json.loads(
        subprocess.run(command, input=json.dumps(plan), capture_output=True, text=True, check=False).stdout
    )


def fork_writer_helper():
    """The checkpoint writer would spawn this helper, and so load the library again. In test_cluster.py it does."""
    from megatron.core.dist_checkpointing.strategies import filesystem_async

    helper = multiprocessing.managers.SyncManager(ctx=FORK)
    helper.start(lambda: importlib.import_module("stopping").survive_term())  # as it would, on importing train.py
    filesystem_async._results_queue = helper.Queue()


def run_rank(folder, script, log, variables):
    os.setsid()
    os.chdir(folder)
    os.environ.update(variables)
    with log.open("a") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
            stream.reconfigure(line_buffering=True)
    sys.path.insert(0, str(folder))
    sys.argv = [script]
    if RELEASE < "26.12":
        fork_writer_helper()
    runpy.run_path(script, run_name="__main__")


def forget_dead_openmp_users():
    """LLVM's OpenMP, in conda's PyTorch, registers each fork in a file named by its process id. A fork that is killed
    while it does so leaves the file empty, and the next process with that id dies of SIGBUS."""
    for file in Path("/dev/shm").glob(f"__KMP_REGISTERED_LIB_*_{os.getuid()}"):
        if not Path("/proc", file.name.split("_")[-2]).exists():
            file.unlink(missing_ok=True)


class Step:
    def __init__(self, job, name):
        forget_dead_openmp_users()
        gc.freeze()  # or each rank would walk, and so copy, all of this process whenever the trainer collects garbage
        count = job.plan["gpus"] if name == "train" else 1
        self.log_file = job.folder / f"{name}-{len(list(job.folder.glob('*.log')))}.log"
        self.log_file.touch()
        exported = re.findall(
            r"^export (\w+)='?([^\s'$]*)'?$", (job.folder / f"{name}.sbatch").read_text(), re.MULTILINE
        )
        shared = dict(exported) | {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": next(PORTS),
            "MESHPLAN_STOP": job.stop_file,
            "NEMO_HOME": job.cache,
            "SLURM_JOB_NAME": name,
            "SLURM_NODEID": 0,
            **dict.fromkeys(("WORLD_SIZE", "SLURM_NTASKS", "SLURM_NTASKS_PER_NODE"), count),
        }
        self.ranks = []
        for rank in range(count):
            own = dict.fromkeys(("RANK", "LOCAL_RANK", "SLURM_PROCID", "SLURM_LOCALID"), rank)
            variables = {key: str(value) for key, value in (shared | own).items()}
            self.ranks.append(FORK.Process(target=run_rank, args=(job.folder, f"{name}.py", self.log_file, variables)))
            self.ranks[-1].start()

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    @property
    def succeeded(self):
        return all(rank.exitcode == 0 for rank in self.ranks)

    def signal_every_process(self, number):
        for rank in self.ranks:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(rank.pid, number)

    def wait(self, until=lambda: False):
        """As under srun, one failed rank ends the others."""
        deadline = time.monotonic() + STEP_SECONDS
        while not self.succeeded and not any(rank.exitcode for rank in self.ranks) and time.monotonic() < deadline:
            if until():
                return self
            time.sleep(0.02)
        self.signal_every_process(signal.SIGKILL)
        for rank in self.ranks:
            rank.join()
        return self

    def wait_for_step(self, step):
        return self.wait(lambda: step in results.losses(self.log))

    def finish(self):
        assert self.wait().succeeded, f"{self.log_file} ends with:\n{self.log[-5000:]}"
        return self


class Job:
    def __init__(self, folder, cache, plan, *profile_flags):
        self.folder = folder
        self.cache = cache
        self.prepared_log = ""
        self.stop_file = folder / "stop"
        self.plan = {"target": TARGET, "release": RELEASE, "gpu": "h100", "gpus": 1} | plan
        self.checkpoints = Path(self.plan.get("checkpoint_dir", folder / "checkpoints"))
        rendered = cli("render", "-", "--out", folder, *profile_flags, plan=self.plan)
        assert rendered.get("files"), rendered

    def start(self, name):
        return Step(self, name)

    def is_queued(self, name):
        """submit.sh leaves out a step that the files make needless."""
        script = (self.folder / "submit.sh").read_text()
        condition = re.search(rf"^if (\[\[ [^\]]* \]\]); then\n(?:    .*\n)*?    queue {name} ", script, re.MULTILINE)
        if condition:
            return subprocess.run(["bash", "-c", condition[1]], check=False).returncode == 0
        return (self.folder / f"{name}.py").exists()

    def export(self):
        log = self.start("export").finish().log
        return Path(re.search(r"exported step \d+ to (.*)", log)[1])

    def prepare(self):
        for name in ("import", "tokenizing", "prepare"):
            if self.is_queued(name):
                self.prepared_log += self.start(name).finish().log
        return self

    def train(self):
        self.log = self.start("train").finish().log
        self.losses = results.losses(self.log)
        return self

    def run(self):
        return self.prepare().train()

    def refusal(self, name):
        step = self.start(name).wait()
        assert not step.succeeded and not results.losses(step.log), step.log[-3000:]
        return step.log
