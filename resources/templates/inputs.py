"""Brings a job's weights and data into the cache."""

import json
import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from cache import CACHE, digest_of_files, provide
from huggingface_hub import snapshot_download
from job import INDEX, version

TOKENIZER_FILES = ["tokenizer*", "vocab*", "merges*", "special_tokens*", "added_tokens*", "*.model", "*.jinja"]
WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]  # in the order in which transformers prefers them
# What each converter logs when it leaves a weight unset.
MISSING_WEIGHT_WARNINGS = {
    "megatron.bridge.models.conversion.model_bridge": ("Can't find", "No mapping found"),
    "transformers.modeling_utils": ("are newly initialized",),
}


def files_of(name: str, patterns: list[str]) -> list[Path]:
    """Those files of a Hugging Face folder or repository that match."""
    folder = Path(name)
    if not folder.is_absolute():
        folder = Path(snapshot_download(name, allow_patterns=patterns, ignore_patterns=["*/*"]))
    return sorted({file for pattern in patterns for file in folder.glob(pattern) if file.is_file()})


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


def copy_records(source: Path, copy: Path) -> None:
    """The libraries index a file by its line ends, and so fail on a blank line or a byte-order mark."""
    with source.open(encoding="utf-8-sig") as lines, copy.open("w", encoding="utf-8") as records:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                json.loads(line)
            except ValueError as error:
                raise SystemExit(f"meshplan: {source}, line {number}, is not a JSON record: {error}") from None
            print(line.strip(), file=records)


def prepare_examples(
    sources: list[Path],
    tokenizer: str,
    settings: object,
    pack: Callable[[Path], None],
) -> Path:
    """The job trains on a copy of `sources`, so their folder may be read-only, and edits cannot reach a live run."""

    def make(folder: Path) -> None:
        for source in sources:
            copy_records(source, folder / source.name)
        pack(folder)

    tokens = digest_of_files(files_of(tokenizer, TOKENIZER_FILES))
    content = digest_of_files(source for source in sources if source.name == "training.jsonl")
    return provide("examples", CACHE / "examples", content, (digest_of_files(sources), tokens, settings), make)


def example_files(folder: str, validates: bool) -> list[Path]:
    names = ["training.jsonl", "validation.jsonl"] if validates else ["training.jsonl"]
    return [Path(folder, name) for name in names]


def require_batch(part: str, sequences: int, global_batch: int) -> None:
    """With less than one batch, Megatron-Bridge dies at that point of the run, and NeMo silently skips it."""
    print(f"meshplan: the {part} examples fill {sequences} sequences")
    if sequences >= global_batch:
        return
    way_out = "set eval_batches to 0" if part == "validation" else "turn packed_sequences off"
    raise SystemExit(
        f"meshplan: too few examples: {part}.jsonl fills {sequences} sequences, but a global batch takes "
        f"{global_batch}. Add examples, lower global_batch, or {way_out}."
    )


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
