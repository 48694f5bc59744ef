"""Saves in the background where the image allows, and deletes a training's own old checkpoints."""

import atexit
import shutil
from pathlib import Path

from job import is_first_rank, version

TRACKER = "latest_checkpointed_iteration.txt"


def saved_steps(folder: Path) -> int:
    """Those of the last checkpoint that is complete."""
    step = (folder / TRACKER).read_text().strip() if (folder / TRACKER).is_file() else ""
    return int(step) if step.isdigit() else 0


def folder_of_step(checkpoints: Path, step: int) -> Path:
    return checkpoints / f"iter_{step:07}"


def can_save_in_background() -> bool:
    if version("nvidia-resiliency-ext") == "absent":
        return False
    from megatron.core.dist_checkpointing.strategies.nvrx import has_nvrx_async_support

    return bool(has_nvrx_async_support())


class Pruner:
    """A checkpoint is deleted only if a job has listed it as its own, and `kept` later ones are complete."""

    def __init__(self, checkpoints: Path, kept: int) -> None:
        self.checkpoints = checkpoints
        self.kept = kept
        self.list = checkpoints / "meshplan-saved.txt"
        atexit.register(self.note_last_save)
        self.last_listed = saved_steps(checkpoints) if is_first_rank() else 0

    def note_last_save(self) -> None:
        """To be called when a save may have been completed."""
        if not is_first_rank() or (newest := saved_steps(self.checkpoints)) == self.last_listed:
            return
        self.last_listed = newest
        listed = {int(step) for step in self.list.read_text().split()} if self.list.exists() else set()
        own = sorted(step for step in listed | {newest} if folder_of_step(self.checkpoints, step).is_dir())
        draft = self.list.with_suffix(".new")
        draft.write_text("".join(f"{step}\n" for step in own))
        draft.replace(self.list)
        for step in [step for step in own if step <= newest][: -self.kept]:
            shutil.rmtree(folder_of_step(self.checkpoints, step), ignore_errors=True)
