"""The whole way, over real SSH and Slurm: import, packing, training, the time limit, and resume."""

import os
import subprocess
import time
from pathlib import Path

import pytest
import results
from libraries import TARGET
from ranks import CLI, ROOT, cli

LAYOUT = {"gpus": 2, "pp": 2, "vp": 2, "steps": 30, "eval_interval": 15}
WAIT_SECONDS = 400


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sandbox")
    script = ROOT / "packaging/sandbox/sandbox"
    variables = {"MESHPLAN_TRAINERS": str(ROOT / "build/trainers"), "MESHPLAN_CLI": str(CLI)}
    subprocess.run([script, "up", folder], env=os.environ | variables, check=True, stdout=subprocess.DEVNULL)
    yield folder
    subprocess.run([script, "down", folder], check=True)


def wait_until(condition, pause):
    deadline = time.monotonic() + WAIT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


def training_log(run):
    log = Path(run["steps"][-1]["log"])
    return log.read_text(errors="replace") if log.exists() else ""


def state(run):
    return cli("runs", run["run"])["runs"][0]


def ended(run):
    wait_until(lambda: state(run)["state"] in ("COMPLETED", "FAILED", "CANCELLED"), pause=2)
    assert state(run)["state"] == "COMPLETED", cli("logs", run["run"])["log"][-5000:]
    return state(run)


def test_a_run_survives_the_time_limit(lab, sandbox):
    # Every process here loads its library anew, which takes minutes in all, so each target takes one task.
    unbroken = lab.job({"nemo2": "sft", "bridge": "lora", "megatron": "pretrain"}[TARGET], **LAYOUT).run()
    first = cli("submit", "-", "--cluster", sandbox / "cluster.yaml", plan=unbroken.plan)
    imports = [] if unbroken.plan["task"] == "pretrain" else ["import"]
    assert [step["step"] for step in first["steps"]] == [*imports, "prepare", "train"], first
    statuses = Path(first["steps"][-1]["log"]).parent

    def has_failed():
        return any(status.read_text().strip() not in ("", "0") for status in statuses.glob("*.status"))

    wait_until(lambda: 3 in results.losses(training_log(first)) or has_failed(), pause=0.05)
    # What Slurm sends before the time limit.
    subprocess.run([sandbox / "bin/scancel", "--batch", "--signal=USR1", str(first["jobs"][-1])], check=False)
    assert not ended(first)["finished"]
    second = cli("resume", first["run"])
    assert ended(second)["finished"]
    before, after = results.losses(training_log(first)), results.losses(training_log(second))
    assert min(after) == max(before) + 1
    assert before | after == unbroken.losses
