"""From raw data and Hugging Face weights to a model that computes in transformers what it did in the trainer."""

import json
import re

import journey
import material
import numpy
import pytest
import results
from conftest import tiny_config
from libraries import TARGET
from test_imports import publish

ROUNDING = 0.02
exports = pytest.mark.skipif(TARGET == "nemo2", reason="NeMo 2 jobs read no chats and export nothing")


@pytest.fixture(scope="module")
def chatting(tmp_path_factory):
    folder = material.save_model(tmp_path_factory.mktemp("chatting"), tiny_config("llama"))
    material.save_tokenizer(folder, chats=True)
    return folder


def expect_same_loss(job, batch):
    exported = job.export()
    assert journey.loss_in_transformers(exported, batch) == pytest.approx(
        results.last_validation_loss(job.log), abs=ROUNDING
    )
    return exported


@exports
def test_each_export_gives_the_last_loss_of_its_training(lab, chatting, tmp_path):
    text = journey.save_text(tmp_path, journey.counting_document)
    held_out, batch = journey.save_held_out_text(tmp_path, chatting, journey.counting_document)
    continued = lab.job("pretrain", chatting, initial_checkpoint=str(chatting), gpus=2, tp=2, **text, **held_out).run()
    assert continued.losses[12] < 0.9 * continued.losses[1]
    model = expect_same_loss(continued, batch)

    chats, batch = journey.save_chats(tmp_path / "sft", model, journey.counting_sentence, seed=1)
    tuned = lab.job("sft", chatting, initial_checkpoint=str(model), gpus=2, pp=2, **chats).run()
    model = expect_same_loss(tuned, batch)

    chats, batch = journey.save_chats(tmp_path / "lora", model, journey.backward_sentence, seed=2)
    keys = chats | {"initial_checkpoint": str(model)}
    if TARGET == "bridge":
        adapted = lab.job("lora", chatting, **keys).run()
        assert results.last_validation_loss(adapted.log) < journey.loss_in_transformers(model, batch) - 5 * ROUNDING
        expect_same_loss(adapted, batch)
        apart = lab.job("lora", chatting, export="adapter", checkpoint_dir=str(adapted.checkpoints), **keys)
        apart.log = adapted.log
        assert (expect_same_loss(apart.prepare(), batch) / "adapter_config.json").exists()


@exports
@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("qwen3", {"head_dim": 128}),
        ("mistral", {}),
        ("qwen3_moe", {}),
        ("deepseek_v3", {"vocab_size": 1280}),
        ("gpt_oss", {}),
        ("nemotron_h", {}),
    ],
    ids=str,
)
def test_every_family_is_exported(lab, tmp_path, family, changes):
    publish("openai/gpt-oss-120b", tiny_config("gpt_oss"))
    weights = material.save_model(tmp_path / "model", tiny_config(family) | changes)
    held_out, batch = journey.save_held_out_text(tmp_path, weights, journey.counting_document)
    expect_same_loss(lab.job("pretrain", weights, initial_checkpoint=str(weights), steps=6, **held_out).run(), batch)


@exports
def test_an_export_has_what_the_plan_changed(lab, tmp_path):
    held_out, batch = journey.save_held_out_text(tmp_path, lab.model(), journey.counting_document)
    model = {"hf_config": str(lab.model()), "hf_id": str(lab.model()), "rotary_base": 50, "num_layers": 2}
    job = lab.job("pretrain", model=model | {"init_method_std": 0.2}, **held_out).run()
    config = json.loads((expect_same_loss(job, batch) / "config.json").read_text())
    assert (config["rope_theta"], config["num_hidden_layers"]) == (50, 2)


def test_pretraining_continues_from_a_folder_as_from_its_import(lab):
    converted = lab.unbroken("pretrain", initial_checkpoint=str(lab.imported()), initial_weights_only=True)
    job = lab.job("pretrain", initial_checkpoint=str(lab.model()), steps_per_job=8).run()
    assert job.losses | job.train().losses == converted.losses


def test_the_weights_of_another_model_stop_the_import(lab, tmp_path):
    other = material.save_model(tmp_path, tiny_config("llama") | {"num_hidden_layers": 4, "rope_theta": 77.0})
    assert "rope_theta is 77.0 there" in lab.job("pretrain", initial_checkpoint=str(other)).refusal("import")


def test_raw_text_becomes_what_the_library_would_write(lab, tmp_path):
    from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder

    documents = [[5, 6, 7], [8], [9, 10]]
    lines = [json.dumps({"text": material.words(tokens)}) for tokens in documents]
    (tmp_path / "text.jsonl").write_text("\r\n\r\n".join([*lines, '{"text": ""}']), encoding="utf-8-sig")
    job = lab.job("pretrain", data=str(tmp_path / "text.jsonl"))
    assert "has 3 documents and 9 tokens" in job.start("tokenizing").finish().log
    builder = IndexedDatasetBuilder(str(tmp_path / "own.bin"), numpy.uint16)
    for tokens in documents:
        builder.add_document([*tokens, material.END], [len(tokens) + 1])
    builder.finalize(str(tmp_path / "own.idx"))
    (made,) = job.folder.glob("prepared/text-*")
    assert all((made / f"text.{end}").read_bytes() == (tmp_path / f"own.{end}").read_bytes() for end in ("bin", "idx"))
    assert "meshplan: taking the" in job.start("tokenizing").finish().log


def test_stopped_tokenizing_keeps_its_pieces(lab, tmp_path):
    material.save_records(tmp_path / "text.jsonl", [{"text": "w5 w6", "padding": "x" * 2**20}] * 64)
    job = lab.job("pretrain", data=str(tmp_path / "text.jsonl"))
    first = job.start("tokenizing").wait(lambda: any(job.cache.glob("text/*.pieces/*.npz")))
    first.signal_every_process(9)
    first.wait()
    log = job.start("tokenizing").finish().log
    assert "has 64 documents and 192 tokens" in log and re.search("an earlier attempt had|taking the", log)


@pytest.mark.parametrize(
    ("task", "step", "bad", "message"),
    [
        ("pretrain", "tokenizing", {"content": "w5"}, 'line 3, needs a text under "text"'),
        ("sft", "prepare", {"input": "w5", "output": None}, 'line 3, needs a text under "output"'),
        ("sft", "prepare", {"messages": [{"role": "user", "content": "w5"}]}, "line 3, has no turn of the assistant"),
    ],
)
def test_a_bad_record_is_named_before_training(lab, tmp_path, task, step, bad, message):
    good = {"text": "w5", "prompt": "w5", "completion": "w6"}
    material.save_records(tmp_path / "data.jsonl", [good, good, bad])
    assert f"{tmp_path}/data.jsonl, {message}" in lab.job(task, data=str(tmp_path / "data.jsonl")).refusal(step)


def test_one_file_gives_a_validation_part_and_epochs_give_steps(lab):
    keys = {"packed_sequences": False, "steps": None, "epochs": 0.1}
    job = lab.job("sft", data=str(lab.examples / "training.jsonl"), **keys).run()
    training, validation = (
        (job.folder / f"prepared/examples/{part}.jsonl").read_text().splitlines() for part in ("training", "validation")
    )
    assert len(training) + len(validation) == 400 and len(validation) >= 8 and not set(training) & set(validation)
    assert f"training has {len(training)} examples" in job.prepared_log
    assert list(job.losses) == list(range(1, round(0.1 * (len(training) // 4)) + 1)) and "training finished" in job.log


def test_epochs_of_text_are_counted_and_must_agree_with_steps(lab):
    job = lab.job("pretrain", steps=None, epochs=0.01).run()
    tokens = sum(prefix.with_suffix(".bin").stat().st_size // 2 for prefix in lab.texts)
    assert max(job.losses) == pytest.approx(0.01 * tokens / 256, abs=0.6)
    assert "State only one length" in lab.job("pretrain", epochs=1).refusal("prepare")


@exports
def test_long_chats_lose_whole_turns_and_packing_keeps_the_loss(lab, chatting, tmp_path):
    short, long = (material.words(range(4, 4 + count)) for count in (5, 70))
    chats = [[short, short], [short, short, short, long], [long, short]] * 16
    records = [[{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(c)] for c in chats]
    material.save_records(tmp_path / "chats.jsonl", [{"messages": turns} for turns in records])
    job = lab.job("sft", chatting, data=str(tmp_path / "chats.jsonl"), steps=1, eval_batches=0).run()
    assert "16 examples were truncated" in job.prepared_log and "16 chats were left out" in job.prepared_log
    batch = [journey.marked(journey.transformers.AutoTokenizer.from_pretrained(chatting), records[0])]
    assert job.losses[1] == pytest.approx(journey.loss_in_transformers(chatting, batch), abs=ROUNDING)


@exports
def test_the_schedule_is_the_plans(lab):
    keys = {"warmup_steps": 2, "lr_schedule": "wsd", "wsd_decay_steps": 4, "min_learning_rate": 0.001}
    rates = results.learning_rates(lab.job("pretrain", **keys).run().log)
    assert list(rates.values()) == pytest.approx([0.0025, *[0.005] * 7, 0.004, 0.003, 0.002, 0.001])


@pytest.mark.parametrize(
    "change",
    [{"weight_decay": 5}, {"adam_beta1": 0.3}, {"adam_beta2": 0.3}, {"adam_eps": 0.01}, {"clip_grad": 1e-7}],
    ids=str,
)
def test_each_setting_of_the_optimizer_takes_effect(lab, change):
    plain, changed = lab.reference("pretrain").losses, lab.job("pretrain", **change).run().losses
    assert changed[1] == plain[1] and abs(changed[12] - plain[12]) > 0.01


@exports
def test_only_its_own_checkpoints_are_pruned(lab):
    first = lab.job("pretrain", steps_per_job=4, checkpoint_interval=2, keep_checkpoints="all").run()
    lab.job("pretrain", checkpoint_interval=2, keep_checkpoints=1, checkpoint_dir=str(first.checkpoints)).run()
    assert sorted(int(folder.name[5:]) for folder in first.checkpoints.glob("iter_*")) == [2, 4, 12]


@exports
def test_muon_trains_and_resumes(lab):
    pytest.importorskip("emerging_optimizers", reason="Megatron-Core 0.21 needs a newer one than has been published")
    unbroken = lab.job("pretrain", optimizer="muon", gpus=2).run().losses
    assert unbroken[12] < 0.95 * unbroken[1] and unbroken[12] != lab.unbroken("pretrain", gpus=2).losses[12]
    job = lab.job("pretrain", optimizer="muon", gpus=2, steps_per_job=6).run()
    assert job.losses | job.train().losses == unbroken
