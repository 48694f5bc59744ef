"""Finds the checkpoint that Megatron-Bridge would load from a folder."""

from pathlib import Path
from typing import Any

from megatron.bridge.training.utils.checkpoint_utils import checkpoint_exists
from saving import TRACKER
from saving import saved_steps as saved_steps  # train.py asks every target's module for it
from start import require_checkpoint


def has_checkpoint(folder: Path) -> bool:
    return bool(checkpoint_exists(str(folder)))


def note_source(model: Any, name: str) -> None:
    """Checkpoints keep this Hugging Face name, and an export takes its config from there."""
    source = {"hf_model_id": name, "hf_model_revision": None}
    if hasattr(model, "hf_model_id"):
        vars(model).update(source)
    else:  # the recipes of Bridge 0.8 have a configuration in the place of a provider
        model.extra_checkpoint_metadata = (model.extra_checkpoint_metadata or {}) | source


def check_start(folder: Path, **model: int) -> None:
    """`folder` is that of a run, or of one of its steps."""
    tracker = folder / TRACKER
    if tracker.is_file():
        step = tracker.read_text().strip()
        folder /= f"iter_{step:0>7}" if step.isdigit() else step
    require_checkpoint(folder, **model)
