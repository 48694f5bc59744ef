"""Finds the checkpoint that Megatron-LM would load from a folder."""

from pathlib import Path

from start import require_checkpoint

TRACKER = "latest_checkpointed_iteration.txt"


def has_checkpoint(folder: Path) -> bool:
    return (folder / TRACKER).is_file()


def saved_steps(folder: Path) -> int:
    step = (folder / TRACKER).read_text().strip() if has_checkpoint(folder) else ""
    return int(step) if step.isdigit() else 0


def check_start(folder: Path, **model: int) -> None:
    if not has_checkpoint(folder):
        raise SystemExit(
            f"meshplan: the starting checkpoint {folder} is unusable: it holds no complete checkpoint. "
            f"Megatron-LM needs the folder that has {TRACKER}."
        )
    step = (folder / TRACKER).read_text().strip()
    require_checkpoint(folder / (f"iter_{step:0>7}" if step.isdigit() else step), **model)
