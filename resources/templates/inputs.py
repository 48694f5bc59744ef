"""Brings a job's weights and sample index into the cache, and counts its steps."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from cache import CACHE, digest_of_files, provide, replace_link
from job import INDEX, PREPARED, version
from pretrained import files_of

WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]  # in the order in which transformers prefers them
# What each converter logs when it leaves a weight unset.
MISSING_WEIGHT_WARNINGS = {
    "megatron.bridge.models.conversion.model_bridge": ("Can't find", "No mapping found"),
    "transformers.modeling_utils": ("are newly initialized",),
}


def refuse_missing_weight(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if any(phrase in message for phrase in MISSING_WEIGHT_WARNINGS[record.name]):
        raise SystemExit(f"meshplan: the files lack a weight that the model needs. {message}")
    return True


def import_weights(name: str, library: str, convert: Callable[[Path], None]) -> None:
    for logger in map(logging.getLogger, MISSING_WEIGHT_WARNINGS):
        logger.setLevel(logging.WARNING)
        logger.addFilter(refuse_missing_weight)
    for pattern in WEIGHT_FILES:
        if weights := files_of(name, [pattern]):
            content = digest_of_files(files_of(name, ["config.json"]) + weights)
            provide("weights", CACHE / "models" / library, content, version(library), convert)
            return
    raise SystemExit(f"meshplan: {name} holds no weights: no file is named {' or '.join(WEIGHT_FILES)}.")


def note_steps(sequences: int, epochs: float, global_batch: int, stated: int | None = None, least: int = 1) -> None:
    """An epoch leaves out the sequences that do not fill a last batch."""
    steps = round(epochs * (sequences // global_batch))
    print(f"meshplan: {epochs:g} epochs of {sequences} sequences take {steps} steps")
    if stated is not None and abs(steps - stated) > max(1, 0.01 * stated):
        raise SystemExit(f"meshplan: the epochs take {steps} steps, but the plan has {stated}. State only one length.")
    if steps < least:
        raise SystemExit(f"meshplan: too few examples: the epochs take {steps} steps, and the schedule needs {least}.")
    replace_link(PREPARED / "steps", str(steps))


def index_files(blend: Iterable[str]) -> list[Path]:
    """The .idx files hold the documents' lengths, which is all that a sample index depends on."""
    return [Path(f"{prefix}.idx") for prefix in blend if prefix.startswith("/")]


def build_index(
    folder: str,
    training: list[str],
    validation: list[str],
    settings: object,
    build: Callable[[Path], None],
) -> None:
    others = (training, validation, digest_of_files(index_files(validation)), settings)
    provide(INDEX, Path(folder), digest_of_files(index_files(training)), others, build)
