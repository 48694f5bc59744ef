"""Tokenizes raw text into Megatron's .bin and .idx files, on all CPUs. A stopped run keeps its finished pieces.

The files are written here because Megatron's own builder cannot be imported on a node without a GPU driver.
"""

import itertools
import os
import shutil
import struct
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy
import records
from cache import CACHE, digest_of_files, digest_of_values, provide
from job import is_indexed, name_of_text, version
from pretrained import digest_of_tokenizer

PIECE_BYTES = 1 << 23
INDEX_HEADER = struct.Struct("<9sQBQQ")  # magic, version, type of a token, sequences, document bounds
TYPE_CODES = {"uint16": 8, "int32": 4}

Loader = Callable[[], Any]  # of the tokenizer, which is too large to send with each piece


@lru_cache
def load_tokenizer(name: str, trusts_code: bool) -> Any:
    """Once, before the workers are forked."""
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name, trust_remote_code=trusts_code)


def token_type(tokenizer: Any) -> str:
    return "uint16" if len(tokenizer) < 65500 else "int32"


def pieces_of(file: Path) -> Iterator[list[tuple[int, Any]]]:
    piece, size = [], 0
    for number, entry in records.entries(file, ["text"]):
        piece.append((number, entry))
        size += len(entry) if isinstance(entry, bytes) else len(str(entry))
        if size >= PIECE_BYTES:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece


def tokenize_piece(load: Loader, file: Path, piece: list[tuple[int, Any]], result: Path) -> None:
    tokenizer = load()
    texts = []
    for number, entry in piece:
        try:
            texts.append(records.text_of(records.parsed(entry), "text"))
        except records.BadRecord as problem:
            raise records.refusal(file, number, problem) from None
    texts = [text for text in texts if text.strip()]
    documents = tokenizer(texts, return_attention_mask=False, verbose=False)["input_ids"] if texts else []
    for tokens in documents:
        if tokens[-1:] != [tokenizer.eos_token_id]:
            tokens.append(tokenizer.eos_token_id)
    draft = result.with_suffix(f".{os.getpid()}.draft")
    with draft.open("wb") as output:
        all_tokens = numpy.fromiter(itertools.chain.from_iterable(documents), token_type(tokenizer))
        numpy.savez(output, tokens=all_tokens, lengths=numpy.array([len(each) for each in documents], numpy.int32))
    draft.replace(result)


def tokenize_files(load: Loader, files: list[Path], folder: Path) -> list[Path]:
    """Returns the pieces in the order of the text."""
    folder.mkdir(parents=True, exist_ok=True)
    results: list[Path] = []
    under_way: deque[Future[None]] = deque()
    kept = 0
    with records.workers() as pool:
        for file in files:
            print(f"meshplan: tokenizing {file}")
            for piece in pieces_of(file):
                results.append(folder / f"{len(results)}.npz")
                if results[-1].exists():
                    kept += 1
                    continue
                under_way.append(pool.submit(tokenize_piece, load, file, piece, results[-1]))
                if len(under_way) > 2 * records.CPUS:
                    under_way.popleft().result()
        for work in under_way:
            work.result()
    if kept:
        print(f"meshplan: an earlier attempt had tokenized {kept} of the {len(results)} pieces")
    return results


def join(pieces: list[Path], prefix: Path, dtype: str) -> int:
    """Returns the number of documents."""
    lengths_of_pieces = [numpy.zeros(0, numpy.int32)]
    with open(f"{prefix}.bin", "wb") as tokens:
        for piece in pieces:
            with numpy.load(piece) as arrays:
                arrays["tokens"].tofile(tokens)
                lengths_of_pieces.append(arrays["lengths"])
    lengths = numpy.concatenate(lengths_of_pieces)
    offsets = (numpy.cumsum(lengths, dtype=numpy.int64) - lengths) * numpy.dtype(dtype).itemsize
    with open(f"{prefix}.idx", "wb") as index:
        index.write(INDEX_HEADER.pack(b"MMIDIDX\0\0", 1, TYPE_CODES[dtype], len(lengths), len(lengths) + 1))
        for array in (lengths, offsets, numpy.arange(len(lengths) + 1, dtype=numpy.int64)):
            array.tofile(index)
    return len(lengths)


def document_lengths(prefix: str) -> Any:
    with open(f"{prefix}.idx", "rb") as index:
        return numpy.fromfile(index, numpy.int32, INDEX_HEADER.unpack(index.read(INDEX_HEADER.size))[3])


def fill(load: Loader, path: str, files: list[Path], pieces: Path, folder: Path) -> None:
    if join(tokenize_files(load, files, pieces), folder / "text", token_type(load())) == 0:
        raise SystemExit(f"meshplan: {path} holds no text.")


def tokenize_all(paths: list[str], name: str, trusts_code: bool = False) -> None:
    load = partial(load_tokenizer, name, trusts_code)
    if load().eos_token_id is None:
        raise SystemExit(f"meshplan: the tokenizer {name} has no token to end a document with.")
    settings = (digest_of_tokenizer(name), version("transformers"), PIECE_BYTES)
    for path in paths:
        if is_indexed(path):
            continue
        files = records.files_at(Path(path))
        content = digest_of_files(files)
        pieces = CACHE / "text" / f"{digest_of_values(content, settings)}.pieces"
        entry = provide(name_of_text(path), CACHE / "text", content, settings, partial(fill, load, path, files, pieces))
        shutil.rmtree(pieces, ignore_errors=True)
        lengths = document_lengths(str(entry / "text"))
        print(f"meshplan: {path} has {len(lengths)} documents and {lengths.sum(dtype=numpy.int64)} tokens")


def training_tokens(blend: list[str], split: str) -> int:
    """Megatron gives training the first documents of each data set."""
    shares = [int(share) for share in split.split(",")]
    tokens = 0
    for prefix in (entry for entry in blend if entry.startswith("/")):
        lengths = document_lengths(prefix)
        tokens += int(lengths[: round(len(lengths) * shares[0] / sum(shares))].sum(dtype=numpy.int64))
    return tokens
