"""Raw text and chats for the way from one Hugging Face model to the next, and what transformers makes of the result.

The validation data are exactly one batch, so that the trainer's last validation loss can be computed again.
"""

import gzip
import json
import random

import material
import torch
import transformers

SEQ_LEN = 64
BATCH = 4


def save_text(folder, document):
    """`document(generator)` gives a text. Returns the plan's keys."""
    from pyarrow import Table, parquet

    generator = random.Random(0)
    parts = [[{"id": number, "text": document(generator)} for number in range(100)] for _ in range(3)]
    material.save_records(folder / "web/a.jsonl", parts[0])
    (folder / "web/more").mkdir(exist_ok=True)
    (folder / "web/more/b.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, parts[1])).encode()))
    parquet.write_table(Table.from_pylist(parts[2]), folder / "code.parquet")
    return {"data": [2, str(folder / "web"), 1, str(folder / "code.parquet")]}


def save_held_out_text(folder, model, document):
    """A document of just one sequence's tokens, so that every validation sample is that sequence."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokens = tokenizer(" ".join(document(random.Random(seed)) for seed in range(9)))["input_ids"][: SEQ_LEN - 1]
    material.save_records(
        folder / "held-out.jsonl", [{"text": tokenizer.decode(tokens, clean_up_tokenization_spaces=False)}] * 8
    )
    tokens = [*tokens, tokenizer.eos_token_id, tokens[0]]
    return {"validation_data": str(folder / "held-out.jsonl")}, [(tokens, [True] * len(tokens))]


def chat(generator, sentence):
    roles = ["user", "assistant"] * generator.choice([1, 2])
    return [{"role": role, "content": sentence(generator)} for role in roles]


def sharegpt(turns):
    return [{"from": {"user": "human", "assistant": "gpt"}[turn["role"]], "value": turn["content"]} for turn in turns]


def marked(tokenizer, turns):
    """The tokens of a chat, and which of them are the assistant's: from its header to the next one."""

    def tokens_of(some, **options):
        text = tokenizer.apply_chat_template(some, tokenize=False, **options)
        return tokenizer(text, add_special_tokens=False)["input_ids"]

    tokens = tokens_of(turns)
    is_answer = [False] * len(tokens)
    for place, turn in enumerate(turns):
        if turn["role"] == "assistant":
            start, end = len(tokens_of(turns[:place], add_generation_prompt=True)), len(tokens_of(turns[: place + 1]))
            is_answer[start:end] = [True] * (end - start)
    return tokens, is_answer


def save_chats(folder, model, sentence, seed):
    """Training in ShareGPT's form and validation in OpenAI's. Returns the plan's keys and the validation batch."""
    generator = random.Random(seed)
    chats = [chat(generator, sentence) for _ in range(200 + BATCH)]
    material.save_records(folder / "training.jsonl", [{"conversations": sharegpt(turns)} for turns in chats[BATCH:]])
    material.save_records(folder / "validation.jsonl", [{"messages": turns} for turns in chats[:BATCH]])
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    return {"data": str(folder), "packed_sequences": False}, [marked(tokenizer, turns) for turns in chats[:BATCH]]


def load(folder):
    if (folder / "adapter_config.json").exists():
        import peft

        base = json.loads((folder / "adapter_config.json").read_text())["base_model_name_or_path"]
        return peft.PeftModel.from_pretrained(load(type(folder)(base)), folder).eval()
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, output_loading_info=True, attn_implementation="eager", experts_implementation="eager"
    )
    assert not any(report.values()), report
    return model.float().eval()


@torch.no_grad()
def loss_in_transformers(folder, batch):
    model = load(folder)
    losses = []
    for tokens, is_answer in batch:
        logits = model(torch.tensor([tokens[:-1]]), use_cache=False).logits[0]
        each = torch.nn.functional.cross_entropy(logits, torch.tensor(tokens[1:]), reduction="none")
        losses.append(each[torch.tensor(is_answer[1:])])
    return float(torch.cat(losses).mean())


def counting_document(generator):
    return material.words(material.counting(generator, generator.randrange(20, 200)))


def counting_sentence(generator):
    return material.words(material.counting(generator, generator.randrange(3, 10)))


def backward_sentence(generator):
    return " ".join(reversed(counting_sentence(generator).split()))
