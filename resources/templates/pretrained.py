"""The files of a Hugging Face repository or folder, and how its config stands to the plan's model."""

import json
import math
from pathlib import Path
from typing import Any

from cache import digest_of_files
from huggingface_hub import snapshot_download

TOKENIZER_FILES = ["tokenizer*", "vocab*", "merges*", "special_tokens*", "added_tokens*", "*.model", "*.jinja"]


def files_of(name: str, patterns: list[str]) -> list[Path]:
    folder = Path(name)
    if not folder.is_absolute():
        folder = Path(snapshot_download(name, allow_patterns=patterns, ignore_patterns=["*/*"]))
    return sorted({file for pattern in patterns for file in folder.glob(pattern) if file.is_file()})


def digest_of_tokenizer(name: str) -> str:
    return digest_of_files(files_of(name, TOKENIZER_FILES))


def read_config(name: str) -> dict[str, Any]:
    """With its rotary settings under the names that transformers 4 and 5 both read."""
    files = files_of(name, ["config.json"]) if name else []
    if not files:
        raise SystemExit(f"meshplan: there is no config.json in '{name}'. Give the plan's model an hf_id.")
    config: dict[str, Any] = json.loads(files[0].read_text(encoding="utf-8"))
    rotary = dict(config.pop("rope_parameters", None) or config.get("rope_scaling") or {})
    for key in ("rope_theta", "partial_rotary_factor"):
        if key in rotary:
            config[key] = rotary.pop(key)
    config["rope_scaling"] = rotary if rotary.get("rope_type", rotary.get("type", "default")) != "default" else None
    return config


def is_same(one: Any, other: Any) -> bool:
    return math.isclose(one, other, rel_tol=1e-6) if isinstance(one, float) and other is not None else one == other


def require_same_model(name: str, model: dict[str, Any]) -> None:
    """Weights of the right shape still compute something else under other rotary settings."""
    config = read_config(name)
    found = {key: config[key] for key in model if config.get(key) is not None}
    planned = dict(model)
    if "rope_scaling" in model:
        found["rope_scaling"] = (config["rope_scaling"] or {}).get("factor", 1)
        planned["rope_scaling"] = model["rope_scaling"].get("factor", 1)
    wrong = [
        f"{key} is {value} there and {planned[key]} in the plan"
        for key, value in found.items()
        if not is_same(planned[key], value)
    ]
    if wrong:
        raise SystemExit(
            f"meshplan: the starting checkpoint {name} is unusable: {'; '.join(wrong)}. Choose its own model; or, if "
            "you mean this, name these weights as the model's hf_id."
        )
