"""Fine-tuning examples as Megatron's loop takes them with --sft.

Megatron's own SFTDataset never shuffles, and with a model's own tokenizer it trains on the prompts too.
"""

from pathlib import Path
from typing import Any

import numpy
import torch

ARRAYS = ("tokens", "is_answer", "starts", "order", "row_starts")


def save_rows(prefix: Path, **arrays: Any) -> None:
    """Example N is tokens[starts[N] : starts[N + 1]]. Row M holds order[row_starts[M] : row_starts[M + 1]]."""
    for name in ARRAYS:
        numpy.save(f"{prefix}.{name}.npy", arrays[name])


def load_rows(prefix: Path) -> dict[str, Any]:
    return {name: numpy.load(f"{prefix}.{name}.npy", mmap_mode="r") for name in ARRAYS}


def count_rows(prefix: Path) -> int:
    return len(load_rows(prefix)["row_starts"]) - 1


def room_for(tokens: int, multiple: int) -> int:
    """The last token is only a label."""
    return tokens - 1 + -(tokens - 1) % multiple


def length_multiple(cp: int) -> int:
    """Each rank of a context group takes two equal pieces of each example."""
    return 2 * cp if cp > 1 else 1


class Examples:
    """Each epoch has an order of its own, which depends on the seed alone, so that any layout can resume."""

    def __init__(self, prefix: Path, samples: int, seq_len: int, cp: int, seed: int) -> None:
        self.arrays = load_rows(prefix)
        self.samples = samples
        self.seq_len = seq_len
        self.multiple = length_multiple(cp)
        self.seed = seed
        self.rows = count_rows(prefix)
        self.epoch = -1
        self.shuffled = numpy.arange(0)

    def __len__(self) -> int:
        return self.samples

    def examples_of(self, sample: int) -> Any:
        epoch, place = divmod(sample, self.rows)
        if epoch != self.epoch:
            self.epoch = epoch
            self.shuffled = numpy.random.default_rng([self.seed, epoch]).permutation(self.rows)
        row = self.shuffled[place]
        first, end = self.arrays["row_starts"][row : row + 2]
        return self.arrays["order"][first:end]

    def __getitem__(self, sample: int) -> dict[str, Any]:
        tokens, labels, positions = numpy.zeros((3, self.seq_len), numpy.int64)
        loss_mask = numpy.zeros(self.seq_len, numpy.float32)
        bounds = numpy.full(self.seq_len + 1, self.seq_len, numpy.int32)  # Megatron drops the repeats at the end
        offset = 0
        for number, example in enumerate(self.examples_of(sample)):
            start, end = self.arrays["starts"][example : example + 2]
            used = slice(offset, offset + end - start - 1)
            tokens[used] = self.arrays["tokens"][start : end - 1]
            labels[used] = self.arrays["tokens"][start + 1 : end]
            loss_mask[used] = self.arrays["is_answer"][start + 1 : end]
            positions[offset:] = numpy.arange(self.seq_len - offset)
            bounds[number] = offset
            offset += room_for(end - start, self.multiple)
        row = {"tokens": tokens, "labels": labels, "position_ids": positions, "loss_mask": loss_mask}
        row |= {"cu_seqlens": bounds, "max_seqlen": numpy.diff(bounds).max()}
        return {key: torch.as_tensor(value) for key, value in row.items()}
