"""Stops a job that would start from something other than what its plan says. The first rank checks for all."""

import json
import re
from pathlib import Path

from job import announce_finish, is_first_rank, prepared
from torch.distributed.checkpoint import FileSystemReader


def require_prepared(*names: str) -> None:
    for name in names:
        if not prepared(name).is_dir():
            raise SystemExit(f"meshplan: prepared/{name} is missing. submit.sh queues the steps that make it.")


def require_unchanged(checkpoints: Path, **inputs: str) -> dict[str, str]:
    """Files can change under their names, so the checkpoint folder notes the content that it was trained on."""
    note = checkpoints / "inputs.json"
    contents = {role: prepared(name) / "content.txt" for role, name in inputs.items()}
    now = {role: content.read_text() for role, content in contents.items() if content.exists()}
    has_saved = note.exists() and any(path.is_dir() for path in checkpoints.iterdir())
    before: dict[str, str] = json.loads(note.read_text()) if has_saved else {}
    for role, content in before.items():
        if now.get(role, content) != content:
            raise SystemExit(
                f"meshplan: the {role} changed after the checkpoints in {checkpoints} were saved. Restore the "
                f"files or choose another checkpoint_dir; to go on with the new files, delete {note}."
            )
    return before | now


def require_same_inputs(checkpoints: Path, **inputs: str) -> None:
    if not is_first_rank():
        return
    contents = require_unchanged(checkpoints, **inputs)
    checkpoints.mkdir(parents=True, exist_ok=True)
    draft = checkpoints / "inputs.new"
    draft.write_text(json.dumps(contents))
    draft.replace(checkpoints / "inputs.json")


def leave_if_finished(saved_steps: int, last_step: int) -> None:
    """The libraries would fail for want of samples."""
    if saved_steps >= last_step:
        announce_finish()
        raise SystemExit(0)


def saved_shapes(checkpoint: Path) -> dict[str, tuple[int, ...]]:
    """The model's tensors in the folder of one step."""
    entries = FileSystemReader(checkpoint).read_metadata().state_dict_metadata
    return {
        key: tuple(entry.size) for key, entry in entries.items() if hasattr(entry, "size") and "optimizer" not in key
    }


def saved_layers(shapes: dict[str, tuple[int, ...]]) -> int:
    """Layers that are all alike are saved as one stack, and others under their numbers."""
    layers = 0
    for key, shape in shapes.items():
        if found := re.search(r"decoder\.layers\.(\d*)", key):
            layers = max(layers, int(found[1]) + 1 if found[1] else shape[0])
    return layers


def require_checkpoint(checkpoint: Path, layers: int, vocabulary: int, multiple: int) -> None:
    """The libraries start from random weights if there are none, and pad or cut a vocabulary without a word."""
    if not is_first_rank():
        return
    unusable = f"meshplan: the starting checkpoint {checkpoint} is unusable:"
    if not (checkpoint / ".metadata").is_file():
        raise SystemExit(f"{unusable} it holds no complete checkpoint in this framework's format.")
    shapes = saved_shapes(checkpoint)
    if any(".adapter." in key for key in shapes):
        raise SystemExit(f"{unusable} it holds LoRA adapters, not a whole model.")
    if saved_layers(shapes) != layers:
        raise SystemExit(f"{unusable} it has {saved_layers(shapes)} layers, and the plan's model has {layers}.")
    # The vocabulary may have been padded for another tensor-parallel size.
    paddings = [vocabulary + -vocabulary % (multiple * tp) for tp in range(1, 65)]
    for key, shape in shapes.items():
        if key.endswith("word_embeddings.weight") and shape[0] not in (vocabulary, *paddings):
            raise SystemExit(f"{unusable} its vocabulary is {shape[0]}, and that of the plan's model is {vocabulary}.")
