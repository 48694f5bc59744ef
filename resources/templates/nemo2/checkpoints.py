"""Saving and resuming, where NeMo 2's own way would stop a run or lose its progress."""

import re
from pathlib import Path
from typing import Any

import nemo.lightning as nl
from start import require_checkpoint


def complete_checkpoints(folder: Path) -> dict[int, Path]:
    """By the number of steps that each holds; their names count from 0."""
    complete = {}
    for path in sorted(folder.glob("step=*")):
        step = re.match(r"step=(\d+)", path.name)
        if step and path.is_dir() and not Saver.is_checkpoint_unfinished(path):
            complete[int(step[1]) + 1] = path
    return complete


def saved_steps(folder: Path) -> int:
    return max(complete_checkpoints(folder), default=0)


def last_checkpoint(folder: Path) -> Path | None:
    """NeMo goes by file times, and gives up after a cut-off save."""
    complete = complete_checkpoints(folder)
    return complete[max(complete)] if complete else None


def has_checkpoint(folder: Path) -> bool:
    return last_checkpoint(folder) is not None


def one_checkpoint(folder: Path) -> Path:
    """`folder` itself, or its last checkpoint if it is the folder of a run."""
    return last_checkpoint(folder) or folder


def check_start(folder: Path, **model: int) -> None:
    checkpoint = one_checkpoint(folder)
    weights = checkpoint / "weights"
    require_checkpoint(weights if weights.is_dir() else checkpoint, **model)


class Saver(nl.ModelCheckpoint):
    def nemo_topk_check_previous_run(self) -> None:
        """NeMo would look for "step" anywhere in each path. Lightning restores the same list from the checkpoint."""


class Resume(nl.AutoResume):
    def _find_trainer_ckpt_path(self) -> Path | None:
        return last_checkpoint(Path(self.resume_from_directory))

    def setup(self, trainer: Any, model: Any = None) -> None:
        if trainer.checkpoint_callback is None and self.resume_from_path:  # NeMo takes a saver for granted
            trainer.ckpt_path = self.get_trainer_ckpt_path(model)
        else:
            super().setup(trainer, model)
