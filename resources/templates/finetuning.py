"""Checks a job's fine-tuning records, gives them one form, sets a validation part aside, and says what it found."""

import bisect
import functools
import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import records
from cache import CACHE, digest_of_files, digest_of_values, provide
from jinja2 import TemplateError
from pretrained import digest_of_tokenizer
from records import BadRecord, text_of

FORMS = json.loads(Path(__file__).with_name("forms.json").read_text())
HELD_OUT_SHARE = 0.02
MOST_HELD_OUT_SHARE = 0.25
MOST_HELD_OUT_BATCHES = 32
RECORDS_AT_ONCE = 8192

Example = dict[str, Any]


def holds_chats(folder: Path) -> bool:
    return (folder / "chats").exists()


def turn_of(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise BadRecord("has a turn that is not of the form {...}.")
    turn = {key: value for key, value in given.items() if value is not None}  # as Parquet fills absent keys
    is_weighted = turn.get("weight", 1) != 1 or not turn.get("loss", True)
    if "from" in turn:
        turn = {"role": text_of(turn, "from"), "content": text_of(turn, "value")}
    role = text_of(turn, "role").lower()
    turn["role"] = FORMS["roles"].get(role, role)
    if turn["role"] not in ("system", "developer", "user", "assistant", "tool", "ipython"):
        raise BadRecord(f"has a turn of the unknown role {role[:40]!r}.")
    if is_weighted and turn["role"] == "assistant":
        raise BadRecord("gives an answer a weight of its own, but the loss counts all of the assistant's turns alike.")
    turn["content"] = "" if "tool_calls" in turn and "content" not in turn else text_of(turn, "content")
    return turn


def chat_of(record: dict[str, Any], key: str) -> Example:
    if not isinstance(record[key], list):
        raise BadRecord(f'needs a list of turns under "{key}".')
    turns = [turn_of(turn) for turn in record[key]]
    if not any(turn["role"] == "assistant" for turn in turns):
        raise BadRecord("has no turn of the assistant, so there is nothing to learn from it.")
    if record.get("system") and turns[0]["role"] != "system":
        turns.insert(0, {"role": "system", "content": text_of(record, "system")})
    return {"messages": turns} | {key: record[key] for key in ("tools", "chat_template_kwargs") if record.get(key)}


def example_of(record: dict[str, Any]) -> Example:
    for key in FORMS["chats"]:
        if record.get(key) is not None:
            return chat_of(record, key)
    for prompt_key, answer_key in FORMS["pairs"]:
        if prompt_key not in record or answer_key not in record:
            continue
        if isinstance(record[prompt_key], list) and isinstance(record[answer_key], list):
            raise BadRecord(f'has turns under "{prompt_key}" and "{answer_key}"; join them under "messages".')
        prompt, answer = text_of(record, prompt_key), text_of(record, answer_key)
        contexts = [
            text_of(record, key) for key in FORMS["contexts"] if prompt_key == "instruction" and record.get(key)
        ]
        if not (prompt + answer).strip():
            raise BadRecord("has neither a prompt nor an answer.")
        return {"input": "\n\n".join([prompt, *contexts]), "output": answer}
    raise BadRecord(
        f'needs "messages", or a prompt and an answer such as "input" and "output". Its keys are: {", ".join(record)}.'
    )


@dataclass
class Encoded:
    example: Example
    tokens: list[int]
    is_answer: list[bool]
    is_truncated: bool


class Encoder:
    """Tokenizes examples as Megatron-Bridge does."""

    def __init__(self, name: str, trusts_code: bool, seq_len: int) -> None:
        from transformers import AutoTokenizer

        self.name = name
        self.seq_len = seq_len
        self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=trusts_code)
        if self.tokenizer.eos_token_id is None:
            raise SystemExit(f"meshplan: the tokenizer {name} has no token to end an answer with.")
        # Some tokenizers put a space before every text by themselves.
        self.space = "" if self.tokens_of("x y") == self.tokens_of("x") + self.tokens_of("y") else " "

    @functools.cached_property
    def padding(self) -> Any:
        from megatron.bridge.data.token_utils import extract_skipped_token_ids

        return extract_skipped_token_ids(self.tokenizer)

    def tokens_of(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def encode(self, example: Example) -> Encoded | None:
        """None if not even the first answer of a chat fits."""
        return self.encode_chat(example) if "messages" in example else self.encode_pair(example)

    def encode_pair(self, example: Example) -> Encoded:
        whole_prompt = self.tokens_of(example["input"].strip(" "))
        whole_answer = self.tokens_of(self.space + example["output"].strip(" "))
        answer = [*whole_answer[: self.seq_len - 1], self.tokenizer.eos_token_id]
        prompt = whole_prompt[: self.seq_len - len(answer)]
        is_truncated = len(whole_prompt) + len(whole_answer) >= self.seq_len
        return Encoded(example, prompt + answer, [False] * len(prompt) + [True] * len(answer), is_truncated)

    def encode_chat(self, example: Example) -> Encoded | None:
        """A chat that is too long loses its last turns, so that no answer ends in the middle."""
        turns = example["messages"]
        ends = [place + 1 for place, turn in enumerate(turns) if turn["role"] == "assistant"]

        @functools.cache
        def encode_up_to(end: int) -> Encoded:
            shorter = example | {"messages": turns[:end]}
            return Encoded(shorter, *self.apply_template(shorter), end < ends[-1])

        if len(encode_up_to(ends[-1]).tokens) <= self.seq_len:
            return encode_up_to(ends[-1])
        fitting = bisect.bisect_right(ends, self.seq_len, key=lambda end: len(encode_up_to(end).tokens))
        return encode_up_to(ends[fitting - 1]) if fitting else None

    def apply_template(self, chat: Example) -> tuple[list[int], list[bool]]:
        from megatron.bridge.data.conversation_processing import tokenize_chat_example

        if not self.tokenizer.chat_template:
            raise SystemExit(
                f"meshplan: the records are chats, but the tokenizer {self.name} has no chat template. Set the plan's "
                "tokenizer to one that has, such as that of the model's instruct edition."
            )
        try:
            result = tokenize_chat_example(chat, self.tokenizer, skipped_tokens=self.padding)
        except (TemplateError, TypeError, ValueError) as error:
            raise BadRecord(f"does not suit the chat template of {self.name}: {error}") from None
        if not result.assistant_mask[1:].any():
            raise BadRecord(f"has no token that the chat template of {self.name} marks as the assistant's.")
        return result.input_ids.tolist(), result.assistant_mask.tolist()


load_encoder = functools.lru_cache(Encoder)


@dataclass(frozen=True)
class Request:
    tokenizer: str
    trusts_code: bool
    seq_len: int
    global_batch: int
    packs: bool
    validates: bool
    reads_chats: bool = True

    def encoder(self) -> Encoder:
        return load_encoder(self.tokenizer, self.trusts_code, self.seq_len)


def check(file: Path, request: Request, numbered: tuple[int, Any]) -> tuple[int, bool, Encoded | None]:
    """The record's number, whether it is a chat, and its tokens."""
    number, entry = numbered
    try:
        example = example_of(records.parsed(entry))
        if "messages" in example and not request.reads_chats:
            raise BadRecord("is a chat, which this target cannot read. Choose the target bridge or megatron.")
        return number, "messages" in example, request.encoder().encode(example)
    except BadRecord as problem:
        raise records.refusal(file, number, problem) from None


def checked(file: Path, request: Request, counts: Counter[str]) -> Iterator[Encoded]:
    request.encoder()  # before the workers are forked
    numbered = records.entries(file)
    with records.workers() as pool:
        while batch := list(itertools.islice(numbered, RECORDS_AT_ONCE)):
            for number, is_chat, encoded in pool.map(functools.partial(check, file, request), batch, chunksize=64):
                counts["chats" if is_chat else "pairs"] += 1
                if counts["chats"] and counts["pairs"]:
                    problem = "differs from the records before it: all are chats, or all are prompts and answers."
                    raise records.refusal(file, number, problem)
                if encoded is None:
                    counts["left out"] += 1
                else:
                    yield encoded


@dataclass
class Line:
    """What is kept in memory of an example."""

    digest: bytes
    tokens: int
    answer_tokens: int
    is_truncated: bool


def copy_checked(source: Path, copy: Path, request: Request, counts: Counter[str]) -> list[Line]:
    lines = []
    with copy.open("w", encoding="utf-8") as output:
        for encoded in checked(source, request, counts):
            text = json.dumps(encoded.example)
            print(text, file=output)
            digest = hashlib.sha256(text.encode()).digest()[:12]
            lines.append(Line(digest, len(encoded.tokens), sum(encoded.is_answer), encoded.is_truncated))
    if not lines:
        raise SystemExit(f"meshplan: too few examples: {source} has none that fits {request.seq_len} tokens.")
    return lines


def choose_held_out(lines: list[Line], request: Request) -> set[bytes]:
    """By digest, so that copies of an example are never in both parts. Validation needs at least one batch."""

    def sequences(line: Line) -> float:
        return line.tokens / request.seq_len if request.packs else 1

    total = sum(map(sequences, lines))
    share = min(HELD_OUT_SHARE * total, MOST_HELD_OUT_BATCHES * request.global_batch)
    one_batch = 1.05 * request.global_batch if request.packs else request.global_batch
    wanted = min(max(share, one_batch), MOST_HELD_OUT_SHARE * total)
    chosen: set[bytes] = set()
    for line in sorted(lines, key=lambda line: line.digest):
        if wanted <= 0:
            break
        chosen.add(line.digest)
        wanted -= sequences(line)
    return chosen


def set_aside(folder: Path, lines: list[Line], request: Request) -> dict[str, list[Line]]:
    held_out = choose_held_out(lines, request)
    everything = (folder / "training.jsonl").rename(folder / "all.jsonl")
    parts: dict[str, list[Line]] = {"training": [], "validation": []}
    with (
        everything.open("rb") as texts,
        (folder / "training.jsonl").open("wb") as training,
        (folder / "validation.jsonl").open("wb") as validation,
    ):
        for line, text in zip(lines, texts, strict=True):
            (validation if line.digest in held_out else training).write(text)
            parts["validation" if line.digest in held_out else "training"].append(line)
    everything.unlink()
    return parts


def write_parts(sources: dict[str, Path], folder: Path, request: Request) -> None:
    counts: Counter[str] = Counter()
    parts = {part: copy_checked(source, folder / f"{part}.jsonl", request, counts) for part, source in sources.items()}
    if request.validates and "validation" not in parts:
        parts = set_aside(folder, parts["training"], request)
    if counts["chats"]:
        (folder / "chats").touch()
    report = {
        part: {
            "examples": len(lines),
            "tokens": sum(line.tokens for line in lines),
            "answer_tokens": sum(line.answer_tokens for line in lines),
            "truncated": sum(line.is_truncated for line in lines),
        }
        for part, lines in parts.items()
    }
    (folder / "report.json").write_text(json.dumps({"parts": report, "left_out": counts["left out"]}))


def sources_at(path: Path, validates: bool) -> dict[str, Path]:
    if not path.is_dir():
        return {"training": path}
    sources = {"training": path / "training.jsonl"}
    if validates and (path / "validation.jsonl").exists():
        sources["validation"] = path / "validation.jsonl"
    return sources


def prepare(source: str | None, request: Request, settings: object, pack: Callable[[Path], None]) -> Path:
    """The job trains on a copy, so the source may be read-only, and edits cannot reach a live run."""
    sources = sources_at(Path(source), request.validates) if source else {}

    def make(folder: Path) -> None:
        if sources:
            write_parts(sources, folder, request)
        pack(folder)

    content = digest_of_files(list(sources.values())[:1])
    sets_aside = bool(sources) and request.validates and "validation" not in sources
    if sets_aside:  # which changes what is trained on
        content = digest_of_values(content, request.seq_len, request.global_batch, request.packs)
    others = (digest_of_files(sources.values()), digest_of_tokenizer(request.tokenizer), request.seq_len, settings)
    return provide("examples", CACHE / "examples", content, others, make)


def report(folder: Path, sequences: dict[str, int], request: Request) -> int:
    """Returns the training sequences. Bridge dies of a part with less than one batch, and NeMo skips it."""
    note = folder / "report.json"
    found: dict[str, Any] = json.loads(note.read_text()) if note.exists() else {"parts": {}, "left_out": 0}
    for part, counts in found["parts"].items():
        fill = counts["tokens"] / max(1, sequences[part] * request.seq_len)
        print(
            f"meshplan: {part} has {counts['examples']} examples and {counts['tokens']} tokens, with a loss on "
            f"{counts['answer_tokens']} of them; {counts['truncated']} examples were truncated. They are "
            f"{'packed into' if request.packs else 'padded to'} {sequences[part]} sequences, which are {fill:.0%} full."
        )
    if found["left_out"]:
        print(f"meshplan: {found['left_out']} chats were left out, because their first answer ends beyond seq_len.")
    for part, count in sequences.items():
        if count < request.global_batch:
            way_out = "set eval_batches to 0" if part == "validation" else "turn packed_sequences off"
            raise SystemExit(
                f"meshplan: too few examples: {part}.jsonl fills {count} sequences, but a global batch takes "
                f"{request.global_batch}. Add examples, lower global_batch, or {way_out}."
            )
    return sequences["training"]
