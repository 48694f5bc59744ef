"""Tiny tokenizers, Hugging Face models and data sets, made from seeds. Token N is the word wN."""

import json
import random
import struct
from pathlib import Path

import numpy
import safetensors.torch
import tokenizers
import torch
import transformers

END = 2
FIRST_WORD = 4
VOCABULARY = 512
CHAT_WORDS = ["<|im_start|>", "<|im_end|>", "system", "user", "assistant"]
CHAT_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def save_tokenizer(folder, chats=False):
    words = ["<unk>", "<s>", "</s>", "<pad>", *(f"w{token}" for token in range(FIRST_WORD, VOCABULARY))]
    words[-len(CHAT_WORDS) :] = CHAT_WORDS if chats else words[-len(CHAT_WORDS) :]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    special = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
    if chats:
        special |= {"additional_special_tokens": CHAT_WORDS[:2], "chat_template": CHAT_TEMPLATE}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)


def restore_published_names(file):
    """transformers 5 saves Nemotron-H's embedding under a name that Bridge skips, with no more than a warning."""
    tensors = safetensors.torch.load(file.read_bytes())
    if "backbone.embedding.weight" in tensors:
        tensors["backbone.embeddings.weight"] = tensors.pop("backbone.embedding.weight")
        safetensors.torch.save_file(tensors, file, {"format": "pt"})


def save_model(folder, config, seed=0):
    """Random weights, in which no gain is 1 and no bias 0, so that one which an import loses shows in the loss."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    torch.manual_seed(seed)
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(folder))
    for name, tensor in model.state_dict().items():
        if tensor.dim() == 1 or name.endswith("bias"):
            tensor.add_(0.2 * torch.randn_like(tensor))
        elif "router" in name or name.endswith("gate.weight"):
            tensor.normal_(std=0.3)
        elif "q_proj" in name or "k_proj" in name:  # sharp attention, for which positions matter
            tensor.normal_(std=1.5 / tensor.shape[1] ** 0.5)
    model.to(torch.bfloat16).save_pretrained(folder)
    restore_published_names(folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    save_tokenizer(folder)
    return folder


def counting(generator, length):
    """Text that is easy to learn: each word follows from the one before."""
    start = generator.randrange(32)
    return [FIRST_WORD + (start + offset) % 32 for offset in range(length)]


def words(tokens):
    return " ".join(f"w{token}" for token in tokens)


def record(prompt, answer):
    return {"input": words(prompt), "output": words(answer)}


def save_records(file, records):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(each) + "\n" for each in records))


def save_examples(folder, training=400, validation=100, seed=0):
    generator = random.Random(seed)
    for part, count in (("training", training), ("validation", validation)):
        texts = [counting(generator, generator.randrange(8, 30)) for _ in range(count)]
        save_records(folder / f"{part}.jsonl", [record(text[:4], text[4:]) for text in texts])
    return folder


def save_indexed_text(prefix, documents=1000, seed=0):
    """Megatron's .bin and .idx files."""
    generator = random.Random(seed)
    texts = [[*counting(generator, generator.randrange(20, 200)), END] for _ in range(documents)]
    lengths = numpy.array([len(text) for text in texts], numpy.int32)
    offsets = 2 * (numpy.cumsum(lengths, dtype=numpy.int64) - lengths)
    uint16_code = 8
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, uint16_code, documents, documents + 1)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    numpy.concatenate(texts).astype(numpy.uint16).tofile(f"{prefix}.bin")
    starts = numpy.arange(documents + 1, dtype=numpy.int64)
    Path(f"{prefix}.idx").write_bytes(header + lengths.tobytes() + offsets.tobytes() + starts.tobytes())
    return prefix


@torch.no_grad()
def save_own_answers(model_folder, folder, count, length):
    """Examples that the model answers itself, so that any other function has a higher loss. Returns its loss."""
    config = transformers.AutoConfig.from_pretrained(model_folder)
    config._experts_implementation = "eager"
    model = (
        transformers.AutoModelForCausalLM.from_pretrained(model_folder, config=config, attn_implementation="eager")
        .float()
        .eval()
    )
    prompt_length = length // 2
    tokens = torch.randint(FIRST_WORD, VOCABULARY, (count, prompt_length), generator=torch.Generator().manual_seed(0))
    while tokens.shape[1] < length:
        best = model(tokens, use_cache=False).logits[:, -1, FIRST_WORD:VOCABULARY].argmax(-1, keepdim=True) + FIRST_WORD
        tokens = torch.cat([tokens, best], dim=1)
    save_records(folder / "training.jsonl", [record(t[:prompt_length], t[prompt_length:]) for t in tokens.tolist()])
    answers = torch.cat([tokens[:, prompt_length:], torch.full((count, 1), END)], dim=1)
    logits = model(tokens, use_cache=False).logits[:, prompt_length - 1 :]
    return float(torch.nn.functional.cross_entropy(logits.flatten(0, 1), answers.flatten()))
