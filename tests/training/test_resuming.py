"""However a run is interrupted, it goes on as if it had not been."""

import re
import signal

import pytest
import results
from libraries import TARGET

LONG = {"steps": 24, "eval_interval": 12}


def test_a_chain_gives_the_losses_of_an_unbroken_run(lab, task):
    # NeMo once took "step" in the folder's name for the start of a checkpoint's.
    job = lab.job(task, steps_per_job=4, checkpoint_interval=2, checkpoint_dir=str(lab.folder / "steps" / task))
    job.prepare()
    logs = [job.train().log for _ in range(3)]
    assert [list(results.losses(log)) for log in logs] == [[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]]
    assert results.losses("".join(logs)) == lab.reference(task).losses
    assert ["training finished" in log for log in logs] == [False, False, True]
    assert not any("Traceback" in log or "Build and save" in log for log in logs)
    resumed, unbroken = results.weights(job.checkpoints), results.weights(lab.reference(task).checkpoints)
    assert all(resumed[key].equal(unbroken[key]) for key in unbroken)


def test_unpacked_examples_are_not_replayed(lab):
    job = lab.job("sft", packed_sequences=False, steps_per_job=8).run()
    assert job.losses | job.train().losses == lab.job("sft", packed_sequences=False).run().losses


@pytest.mark.parametrize("interruption", ["time limit", "TERM to every process", "node failure"])
def test_an_interrupted_run_loses_nothing(lab, task, interruption):
    job = lab.job(task, gpus=2, checkpoint_interval=5 if interruption == "node failure" else 500, **LONG).prepare()
    training = job.start("train").wait_for_step(8)
    if interruption == "time limit":
        job.stop_file.touch()
    else:
        training.signal_every_process(signal.SIGKILL if interruption == "node failure" else signal.SIGTERM)
    before = results.losses(training.wait().log)
    job.stop_file.unlink(missing_ok=True)
    after = job.train().losses
    if interruption == "node failure":
        assert 5 < min(after) <= max(before) + 1
    else:
        assert training.succeeded and min(after) == max(before) + 1
    assert before | after == lab.unbroken(task, gpus=2, **LONG).losses


def test_another_layout_continues(lab, task):
    first = lab.job(task, steps_per_job=6).run()
    second = lab.job(task, gpus=4, tp=2, pp=2, checkpoint_dir=str(first.checkpoints)).run()
    assert list(second.losses) == list(range(7, 13))
    assert first.losses | second.losses == pytest.approx(lab.reference(task).losses, abs=0.02)


def test_a_longer_run_follows_its_new_schedule(lab, task):
    short = lab.job(task, steps=6, warmup_steps=1).run()
    longer = lab.job(task, warmup_steps=1, checkpoint_dir=str(short.checkpoints)).run()
    planned = results.learning_rates(lab.reference(task).log)
    assert results.learning_rates(longer.log) == {step: planned[step] for step in range(7, 13)}


def test_a_finished_run_trains_no_further(lab, task):
    job = lab.job(task, steps=3, steps_per_job=2).prepare()
    assert [list(job.train().losses) for _ in range(3)] == [[1, 2], [3], []]
    assert "training finished" in job.log


@pytest.mark.skipif(TARGET != "nemo2", reason="Megatron names its last checkpoint only once that is complete")
def test_a_cut_off_save_is_passed_over(lab):
    job = lab.job("pretrain", steps_per_job=4, checkpoint_interval=4).run()
    (last,) = job.checkpoints.glob("*-last")
    (last / "weights/.metadata").unlink()
    last.with_name(f"{last.name}-unfinished").touch()
    assert job.train().losses == {step: lab.reference("pretrain").losses[step] for step in range(5, 9)}


def test_a_run_can_go_on_from_the_checkpoint_of_another(lab):
    start = str(lab.job("pretrain", steps_per_job=4).run().checkpoints)
    job = lab.job("pretrain", initial_checkpoint=start, start_step=4, steps_per_job=4).run()
    assert job.losses | job.train().losses == {step: lab.reference("pretrain").losses[step] for step in range(5, 13)}
    benchmark = lab.job("pretrain", data="mock", tokenizer="model", initial_checkpoint=start).run()
    assert list(benchmark.losses) == list(range(5, 13))


def test_only_the_newest_checkpoints_are_kept(lab):
    job = lab.job("pretrain", checkpoint_interval=2, keep_checkpoints=3).run()
    kept = sorted(path.name for path in job.checkpoints.iterdir() if path.is_dir() and "last" not in path.name)
    # NeMo counts from 0.
    assert sorted(int(re.search(r"\d+", name)[0]) for name in kept) == (
        [7, 9, 11] if TARGET == "nemo2" else [8, 10, 12]
    )
