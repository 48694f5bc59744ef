"""Finds the checkpoint that Megatron-LM would load from a folder."""

from pathlib import Path

from saving import TRACKER
from saving import saved_steps as saved_steps  # train.py asks every target's module for it
from start import require_checkpoint


def has_checkpoint(folder: Path) -> bool:
    return (folder / TRACKER).is_file()


def check_start(folder: Path, **model: int) -> None:
    if not has_checkpoint(folder):
        raise SystemExit(
            f"meshplan: the starting checkpoint {folder} is unusable: it holds no complete checkpoint. "
            f"Megatron-LM needs the folder that has {TRACKER}."
        )
    step = (folder / TRACKER).read_text().strip()
    require_checkpoint(folder / (f"iter_{step:0>7}" if step.isdigit() else step), **model)
