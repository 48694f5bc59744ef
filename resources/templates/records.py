"""Reads records from JSONL, gzipped JSONL, JSON and Parquet files, and says where a bad one stands."""

import gzip
import json
import multiprocessing
import os
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import IO, Any

ENDINGS = (".jsonl", ".jsonl.gz", ".json", ".json.gz", ".parquet")
CPUS = len(os.sched_getaffinity(0))


class BadRecord(Exception):
    """Its message completes a sentence that starts with the record's place."""


def refusal(file: Path, number: int, problem: object) -> SystemExit:
    unit = "row" if is_parquet(file) else "record" if is_array(file) else "line"
    return SystemExit(f"meshplan: {file}, {unit} {number}, {problem}")


def workers() -> ProcessPoolExecutor:
    """They inherit what this process has loaded."""
    return ProcessPoolExecutor(CPUS, multiprocessing.get_context("fork"))


def is_parquet(file: Path) -> bool:
    return file.name.lower().endswith(".parquet")


def opened(file: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(file) if file.name.lower().endswith(".gz") else file.open("rb")


def is_array(file: Path) -> bool:
    with opened(file) as content:
        return content.read(1024).decode("utf-8-sig", "ignore").lstrip().startswith("[")


def files_at(path: Path) -> list[Path]:
    """The file itself, or those anywhere in the folder. Plain .json files there may be notes, and count only alone."""
    if path.is_file():
        return [path]
    visible = [file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts)]
    files = sorted(file for file in visible if file.name.lower().endswith(ENDINGS) and file.is_file())
    files = [file for file in files if file.suffix.lower() != ".json"] or files
    if not files:
        raise SystemExit(f"meshplan: {path} is no indexed prefix, and holds no file that ends in {', '.join(ENDINGS)}.")
    return files


def raw_entries(file: Path, columns: list[str] | None) -> Iterator[Any]:
    if is_parquet(file):
        from pyarrow import parquet

        table = parquet.ParquetFile(file)
        if columns and not set(columns) <= set(table.schema_arrow.names):
            columns = None  # the first row then shows what the file has instead
        for batch in table.iter_batches(batch_size=1024, columns=columns):
            yield from batch.to_pylist()
        return
    with opened(file) as content:
        yield from json.load(content) if is_array(file) else content


def entries(file: Path, columns: list[str] | None = None) -> Iterator[tuple[int, Any]]:
    """Each record with its number. A line stays bytes until parsed() gets it, so that other processes can do that."""
    try:
        for number, entry in enumerate(raw_entries(file, columns), 1):
            if not isinstance(entry, bytes) or entry.removeprefix(b"\xef\xbb\xbf").strip():
                yield number, entry
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise SystemExit(f"meshplan: the data file {file} cannot be read: {error}") from None


def parsed(entry: Any) -> dict[str, Any]:
    try:
        record = json.loads(entry.decode("utf-8-sig")) if isinstance(entry, bytes) else entry
    except ValueError as error:
        raise BadRecord(f"is not a JSON record: {error}") from None
    if not isinstance(record, dict):
        raise BadRecord("is not a JSON record of the form {...}.")
    return record


def text_of(record: dict[str, Any], key: str) -> str:
    text = record.get(key)
    if not isinstance(text, str):
        raise BadRecord(f'needs a text under "{key}". Its keys are: {", ".join(record)}.')
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadRecord(f'has half of a surrogate pair in "{key}".') from None
    return text
