"""Finds the checkpoint that Megatron-Bridge would load from a folder."""

from pathlib import Path
from typing import Any

from megatron.bridge.training.utils.checkpoint_utils import checkpoint_exists, is_hf_checkpoint_dir
from start import require_checkpoint

TRACKER = "latest_checkpointed_iteration.txt"


def has_checkpoint(folder: Path) -> bool:
    return bool(checkpoint_exists(str(folder)))


def saved_steps(folder: Path) -> int:
    tracker = folder / TRACKER
    return int(tracker.read_text()) if tracker.is_file() else 0


def note_source(model: Any, name: str) -> None:
    """Checkpoints keep this Hugging Face name, and an export takes its config from there."""
    source = {"hf_model_id": name, "hf_model_revision": None}
    if hasattr(model, "hf_model_id"):
        vars(model).update(source)
    else:  # the recipes of Bridge 0.8 have a configuration in the place of a provider
        model.extra_checkpoint_metadata = (model.extra_checkpoint_metadata or {}) | source


def check_start(folder: Path, **model: int) -> None:
    """`folder` is that of a run, of one of its steps, or of Hugging Face weights, whose shapes Bridge checks itself."""
    if is_hf_checkpoint_dir(str(folder)):
        return
    tracker = folder / TRACKER
    if tracker.is_file():
        step = tracker.read_text().strip()
        folder /= f"iter_{step:0>7}" if step.isdigit() else step
    require_checkpoint(folder, **model)
