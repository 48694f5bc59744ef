"""The whole way, over real SSH and Slurm: from the data to the export, and through what a night brings."""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import journey
import pytest
import results
from absent import RELEASE
from libraries import TARGET
from ranks import CLI, ROOT, cli

LAYOUT = {"gpus": 2, "pp": 2, "vp": 2, "steps": 30, "eval_interval": 15, "chain": 1, "export": "none"}
WAIT_SECONDS = 900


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
    log = Path(next(step["log"] for step in run["steps"] if step["step"] == "train"))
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


def ranks_of(job):
    listing = subprocess.run(["pgrep", "-f", "python.* train.py"], capture_output=True, text=True, check=False).stdout
    ranks = []
    for process in listing.split():
        with contextlib.suppress(OSError):
            variables = Path("/proc", process, "environ").read_bytes().split(b"\0")
            if f"MESHPLAN_RUN=runs/{job['run']}".encode() in variables and b"RANK=1" in variables:
                ranks.append(int(process))
    return ranks


def cause(incident, run, sandbox):
    if incident != "node failure":
        for rank in ranks_of(run):
            os.kill(rank, signal.SIGKILL if incident == "kill" else signal.SIGSTOP)
        return
    asked = [sandbox / "bin/squeue", "-h", "-o", "%N", "-j", str(run["jobs"][-1])]
    node = subprocess.run(asked, capture_output=True, text=True, check=True).stdout.strip()
    for change in (["state=down", "reason=test"], ["state=resume"]):
        subprocess.run([sandbox / "bin/scontrol", "update", f"nodename={node}", *change], check=True)


@pytest.mark.skipif(TARGET == "nemo2", reason="its jobs share the scripts that restart them")
def test_kills_hangs_and_node_failures_change_no_loss(lab, sandbox):
    generator = random.Random(TARGET)
    keys = {"gpus": 2, "steps": 60, "eval_interval": 30, "checkpoint_interval": 4, "export": "none"}
    unbroken = lab.job({"bridge": "sft", "megatron": "pretrain"}[TARGET], **keys).run()
    run = cli("submit", "-", "--cluster", sandbox / "cluster.yaml", "--hang-seconds", 20, plan=unbroken.plan)

    def wait_for_steps(attempts_before, steps):
        def has_got_so_far():
            attempts = re.split(r"meshplan: attempt \d+ starts", training_log(run))
            assert not re.search("meshplan: (training finished|the run stops)", attempts[-1]), attempts[-1][-3000:]
            return len(attempts) > attempts_before and len(results.losses(attempts[-1])) >= steps

        wait_until(has_got_so_far, pause=0.05)
        return len(re.findall(r"meshplan: attempt \d+ starts", training_log(run))) + 1

    attempts = 0
    for incident in generator.sample(["kill", "hang", "node failure"], 3):
        attempts = wait_for_steps(attempts, generator.randrange(6, 12))
        cause(incident, run, sandbox)
    wait_for_steps(attempts, 1)
    assert ended(run)["finished"] and "the watchdog ends this attempt" in training_log(run)
    losses = results.losses(training_log(run))
    assert losses == {step: unbroken.losses[step] for step in losses}
    assert len(losses) >= 58 and 60 in losses  # the last lines of a failed node may not reach the log


@pytest.mark.skipif("MESHPLAN_MODEL" not in os.environ, reason="MESHPLAN_MODEL names no published chat model")
def test_a_published_model_goes_from_raw_text_to_lora(sandbox, tmp_path, monkeypatch):
    from huggingface_hub import snapshot_download

    name = os.environ["MESHPLAN_MODEL"]
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    source = snapshot_download(name, allow_patterns=["*.json", "*.txt"], ignore_patterns=["*/*"])
    network = {key: value for key, value in os.environ.items() if re.match("HF_HUB_(?!OFFLINE)|SSL_CERT", key)}
    vocabulary = re.findall(r"[a-z]{3,}", (ROOT / "LICENSE").read_text())

    def prose(generator, words=100):
        start = generator.randrange(len(vocabulary) - words)
        return " ".join(vocabulary[start : start + words])

    held_out, batch = journey.save_held_out_text(tmp_path, source, prose)
    plan = {"model": {"hf_config": source}, "target": TARGET, "release": RELEASE, "gpu": "h100", "task": "pretrain"}
    plan |= {"initial_checkpoint": f"hf://{name}"} | journey.save_text(tmp_path, prose) | held_out
    short = {"gpus": 1, "seq_len": journey.SEQ_LEN, "global_batch": journey.BATCH, "steps": 3, "eval_batches": 1}
    for task in ("sft", "lora" if TARGET == "bridge" else None, None):
        # In BF16 the trainer itself rounds away part of what a still smaller adapter adds.
        plan |= short | {"learning_rate": 2e-3 if plan["task"] == "lora" else 3e-4}
        run = cli("submit", "-", "--cluster", sandbox / "cluster.yaml", "--env", json.dumps(network), plan=plan)
        assert "run" in run, run
        loss = journey.loss_in_transformers(Path(ended(run)["export"]), batch)
        reported = results.last_validation_loss(training_log(run))
        print(f"{plan['task']}: {reported} in the trainer and {loss} in transformers;", json.dumps(run["data"]))
        assert loss == pytest.approx(reported, abs=0.02)
        if task is None:
            break
        chats, batch = journey.save_chats(tmp_path / task, source, lambda generator: prose(generator, 4), len(task))
        flags = [f"--{key}={value}" for key, value in (short | chats | {"micro_batch": 1}).items()]
        plan = cli("new", "--from-run", run["run"], "--task", task, *flags)["plan"]


@pytest.mark.skipif(TARGET != "megatron", reason="it needs PyTorch alone, so one target is enough")
def test_measure_times_two_nodes(sandbox):
    run = ended(cli("measure", "--cluster", sandbox / "cluster.yaml", "--gpus-per-node", "2"))
    rates = run["measured_rates"]
    assert rates.pop("device") == "CPU"
    assert len(rates) == 8
    assert all(rate > 0 for rate in rates.values())
    assert not run["calibrates"]
    assert not list(Path(run["dir"]).glob("runs/*/written-*"))
