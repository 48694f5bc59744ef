"""A job trains on the files that its plan names, as they are now, or stops and says why."""

import material
import pytest
from conftest import tiny_config


@pytest.mark.parametrize("weights_only", [False, True])
def test_an_empty_starting_checkpoint_stops_the_job(lab, tmp_path, weights_only):
    job = lab.job("pretrain", initial_checkpoint=str(tmp_path), initial_weights_only=weights_only).prepare()
    assert "holds no complete checkpoint" in job.refusal("train")


@pytest.mark.parametrize(
    ("change", "message"), [({"vocab_size": 1024}, "its vocabulary is 512"), ({"num_layers": 2}, "it has 4 layers")]
)
def test_the_checkpoint_of_another_model_stops_the_job(lab, change, message):
    model = {"hf_config": str(lab.model())} | change
    job = lab.job("sft", model=model, tokenizer=str(lab.model()), initial_checkpoint=str(lab.imported())).prepare()
    assert message in job.refusal("train")


def test_adapters_are_no_starting_checkpoint(lab):
    job = lab.job("sft", initial_checkpoint=str(lab.reference("lora").checkpoints)).prepare()
    assert "holds LoRA adapters" in job.refusal("train")


def test_edited_examples_are_packed_again_but_do_not_enter_an_old_run(lab, tmp_path):
    first = lab.job("sft", data=str(material.save_examples(tmp_path, seed=1)), steps_per_job=2).run()
    material.save_examples(tmp_path, seed=0)
    assert lab.job("sft", data=str(tmp_path)).run().losses == lab.reference("sft").losses
    assert sorted(file.name for file in tmp_path.iterdir()) == ["training.jsonl", "validation.jsonl"]
    assert "the data changed after the checkpoints" in first.prepare().refusal("train")


def test_rewritten_weights_are_imported_again_but_do_not_enter_an_old_run(lab, tmp_path):
    config = tiny_config("llama") | {"num_hidden_layers": 4}
    first = lab.job("lora", material.save_model(tmp_path, config, seed=1), steps_per_job=2).run()
    assert lab.job("lora", material.save_model(tmp_path, config, seed=0)).run().losses == lab.reference("lora").losses
    assert "the weights changed after the checkpoints" in first.prepare().refusal("train")


def test_rewritten_text_gets_a_new_index(lab, tmp_path):
    def losses(prefix, seed):
        data = material.save_indexed_text(tmp_path / prefix, seed=seed)
        return lab.job("pretrain", data=str(data), index_dir=str(tmp_path / "index"), steps=2).run().losses

    assert losses("a", seed=1) != losses("a", seed=2) == losses("b", seed=2)


def test_jobs_that_prepare_at_once_do_it_once(lab, tmp_path):
    weights = material.save_model(tmp_path / "model", tiny_config("llama"), seed=5)
    data = material.save_examples(tmp_path / "data", seed=5)
    jobs = [lab.job("lora", weights, data=str(data), steps=2) for _ in range(3)]
    for name in ("import", "prepare"):
        steps = [job.start(name) for job in jobs]
        assert sum("meshplan: taking the" in step.finish().log for step in steps) == 2
    assert jobs[0].train().losses == jobs[2].train().losses


@pytest.mark.parametrize(("part", "counts"), [("validation", (400, 5)), ("training", (5, 100))])
def test_too_few_examples_stop_the_job_before_it_trains(lab, tmp_path, part, counts):
    job = lab.job("sft", data=str(material.save_examples(tmp_path, *counts)))
    assert f"too few examples: {part}.jsonl" in job.refusal("prepare")


def test_examples_as_editors_save_them(lab, tmp_path):
    for name in ("training.jsonl", "validation.jsonl"):
        lines = (lab.examples / name).read_text().splitlines()
        (tmp_path / name).write_text("\r\n\r\n".join(lines), encoding="utf-8-sig")
    assert lab.job("sft", data=str(tmp_path)).run().losses == lab.reference("sft").losses
    (tmp_path / "validation.jsonl").write_text('{"input": "w5", "output": "w6"}\n{"input": \n')
    assert "validation.jsonl, line 2, is not a JSON record" in lab.job("sft", data=str(tmp_path)).refusal("prepare")


def test_a_benchmark_packs_squad(lab):
    job = lab.job("lora", data="squad", steps=3, eval_interval=None, eval_batches=None)
    question = {
        "title": "w4",
        "context": "w5 w6 w7",
        "question": "w8",
        "answers": {"text": ["w9"], "answer_start": [0]},
    }
    for name in ("squad", "rajpurkar/squad"):  # a folder of that name comes before the Hub's data set
        for part in ("train", "validation"):
            material.save_records(job.folder / name / f"{part}.jsonl", [question | {"id": str(i)} for i in range(200)])
    assert list(job.run().losses) == [1, 2, 3]
    assert "Preparing packed" not in job.log and not job.checkpoints.exists()
