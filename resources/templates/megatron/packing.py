"""Tokenizes and packs a Megatron-LM job's fine-tuning records, in the form that Megatron-Bridge gives them."""

import bisect
import itertools
import json
import random
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import examples
import inputs
from job import version
from launch import Launch
from transformers import AutoTokenizer

RECORDS_AT_ONCE = 1024


def write_squad(file: Path) -> None:
    from datasets import load_dataset

    with file.open("w", encoding="utf-8") as records:
        for row in load_dataset("rajpurkar/squad", split="train"):
            prompt = f"Context: {row['context']} Question: {row['question']} Answer:"
            print(json.dumps({"input": prompt, "output": row["answers"]["text"][0]}), file=records)


def read_texts(file: Path) -> Iterator[tuple[str, str]]:
    with file.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            record = json.loads(line)
            texts = [record.get(key) if isinstance(record, dict) else None for key in ("input", "output")]
            prompt, answer = texts
            if not isinstance(prompt, str) or not isinstance(answer, str) or not (prompt + answer).strip():
                raise SystemExit(f'meshplan: record {number} of {file.name} needs the texts "input" and "output".')
            yield prompt.strip(" "), answer.strip(" ")


def tokenized(file: Path, tokenizer: Any) -> Iterator[tuple[list[int], list[int]]]:
    def encode(texts: list[str]) -> list[list[int]]:
        return list(tokenizer(texts, add_special_tokens=False)["input_ids"])

    joined, first, second = encode(["x y", "x", "y"])
    space = "" if joined == first + second else " "  # some tokenizers put one before every text by themselves
    texts = read_texts(file)
    while batch := list(itertools.islice(texts, RECORDS_AT_ONCE)):
        answers = encode([space + answer for _, answer in batch])
        yield from zip(encode([prompt for prompt, _ in batch]), answers, strict=True)


def pack(rooms: list[int], seq_len: int) -> list[list[int]]:
    """Puts each example, in a fixed random order, into the fullest row that has room for it."""
    rows: list[list[int]] = []
    waiting: list[list[int]] = [[] for _ in range(seq_len)]  # the rows with so much room left
    spaces: list[int] = []  # sorted: each amount of room that some row has
    for example in random.Random(0).sample(range(len(rooms)), len(rooms)):
        place = bisect.bisect_left(spaces, rooms[example])
        if place == len(spaces):
            space, row = seq_len, len(rows)
            rows.append([])
        else:
            space = spaces[place]
            row = waiting[space].pop()
            if not waiting[space]:
                del spaces[place]
        rows[row].append(example)
        left = space - rooms[example]
        if not waiting[left]:
            bisect.insort(spaces, left)
        waiting[left].append(row)
    return rows


def write_rows(file: Path, tokenizer: Any, seq_len: int, multiple: int, packs: bool) -> None:
    tokens, is_answer, lengths = array("i"), array("b"), []
    shortened = 0
    for whole_prompt, whole_answer in tokenized(file, tokenizer):
        answer = [*whole_answer[: seq_len - 1], tokenizer.eos_token_id]
        prompt = whole_prompt[: seq_len - len(answer)]
        shortened += len(whole_prompt) + len(whole_answer) >= seq_len
        tokens.extend(prompt + answer)
        is_answer.extend([False] * len(prompt) + [True] * len(answer))
        lengths.append(len(prompt) + len(answer))
    print(f"meshplan: {file.name} has {len(lengths)} examples and {len(tokens)} tokens; {shortened} were truncated")
    rooms = [examples.room_for(length, multiple) for length in lengths]
    rows = pack(rooms, seq_len) if packs else [[example] for example in range(len(rooms))]
    examples.save_rows(
        file.with_suffix(""),
        tokens=tokens,
        is_answer=is_answer,
        starts=[0, *itertools.accumulate(lengths)],
        order=list(itertools.chain.from_iterable(rows)),
        row_starts=[0, *itertools.accumulate(map(len, rows))],
    )


def prepare_examples(launch: Launch, source: str | None = None) -> None:
    """Without a source folder, the examples are SQuAD's."""
    name = str(launch.value_of("--tokenizer-model"))
    seq_len = launch.number_of("--seq-length")
    multiple = examples.length_multiple(launch.number_of("--context-parallel-size"))
    parts = ["training", "validation"] if launch.number_of("--eval-iters") > 0 else ["training"]

    def fill(folder: Path) -> None:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code="--trust-remote-code" in launch.flags)
        if tokenizer.eos_token_id is None:
            raise SystemExit(f"meshplan: the tokenizer {name} has no token to end an answer with.")
        if not source:
            write_squad(folder / "training.jsonl")
        for part in parts:
            write_rows(folder / f"{part}.jsonl", tokenizer, seq_len, multiple, launch.packs_examples)

    settings = ("megatron", version("transformers"), seq_len, multiple, launch.packs_examples)
    sources = inputs.example_files(source, "validation" in parts) if source else []
    folder = inputs.prepare_examples(sources, name, settings, fill)
    for part in parts:
        inputs.require_batch(part, examples.count_rows(folder / part), launch.number_of("--global-batch-size"))
