"""Tokenizes and packs a Megatron-LM job's fine-tuning records, in the form that Megatron-Bridge gives them."""

import bisect
import itertools
import json
import random
from array import array
from collections import Counter
from pathlib import Path

import examples
import finetuning
from job import version
from launch import Launch


def write_squad(file: Path) -> None:
    from datasets import load_dataset

    with file.open("w", encoding="utf-8") as records:
        for row in load_dataset("rajpurkar/squad", split="train"):
            prompt = f"Context: {row['context']} Question: {row['question']} Answer:"
            print(json.dumps({"input": prompt, "output": row["answers"]["text"][0]}), file=records)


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


def write_rows(file: Path, request: finetuning.Request, multiple: int) -> None:
    tokens, is_answer, lengths = array("i"), array("b"), []
    for encoded in finetuning.checked(file, request, Counter()):
        tokens.extend(encoded.tokens)
        is_answer.extend(encoded.is_answer)
        lengths.append(len(encoded.tokens))
    rooms = [examples.room_for(length, multiple) for length in lengths]
    rows = pack(rooms, request.seq_len) if request.packs else [[example] for example in range(len(rooms))]
    examples.save_rows(
        file.with_suffix(""),
        tokens=tokens,
        is_answer=is_answer,
        starts=[0, *itertools.accumulate(lengths)],
        order=list(itertools.chain.from_iterable(rows)),
        row_starts=[0, *itertools.accumulate(map(len, rows))],
    )


def prepare_examples(launch: Launch, source: str | None = None) -> int:
    """Returns the training sequences. Without a source, the examples are SQuAD's."""
    multiple = examples.length_multiple(launch.number_of("--context-parallel-size"))
    validates = launch.number_of("--eval-iters") > 0
    parts = ["training", "validation"] if validates else ["training"]
    request = finetuning.Request(
        tokenizer=str(launch.value_of("--tokenizer-model")),
        trusts_code="--trust-remote-code" in launch.flags,
        seq_len=launch.number_of("--seq-length"),
        global_batch=launch.number_of("--global-batch-size"),
        packs=launch.packs_examples,
        validates=validates,
    )

    def fill(folder: Path) -> None:
        if not source:
            write_squad(folder / "training.jsonl")
        for part in parts:
            write_rows(folder / f"{part}.jsonl", request, multiple)

    settings = ("megatron", version("transformers"), multiple, launch.packs_examples)
    folder = finetuning.prepare(source, request, settings, fill)
    return finetuning.report(folder, {part: examples.count_rows(folder / part) for part in parts}, request)
