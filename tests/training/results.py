"""What a finished job shows of its training: the figures in its log, and the weights in its checkpoints."""

import re

import torch
from torch.distributed import checkpoint


def by_step(log, nemo_key, bridge_key):
    """A figure for each step, counted from 1. A step that ran twice has its later one."""
    nemo = re.findall(rf"^Training epoch(?=.*global_step: (\d+))(?=.*\| {nemo_key}: (\S+))", log, re.MULTILINE)
    bridge = re.findall(rf"iteration +(\d+)/.*\| {bridge_key}: (\S+)", log)
    return {int(step) + 1: float(value) for step, value in nemo} | {int(step): float(value) for step, value in bridge}


def losses(log):
    return by_step(log, "reduced_train_loss", "lm loss")


def last_validation_loss(log):
    return float(
        re.findall(r"validation loss at iteration \d+(?: on validation set)? \| lm loss value: (\S+)", log)[-1]
    )


def learning_rates(log):
    return by_step(log, "lr", "learning rate")


def last_checkpoint(folder):
    """The folder with the tensors of a run's last checkpoint, or of an import."""

    def step(metadata):
        found = re.search(r"(?:step=|iter_)(\d+)", str(metadata.relative_to(folder)))
        return int(found[1]) if found else 0

    return max(folder.rglob(".metadata"), key=step).parent


def weights(folder):
    """The model's tensors, with one entry for each layer and expert."""
    reader = checkpoint.FileSystemReader(last_checkpoint(folder))
    tensors = {
        key: torch.empty(entry.size, dtype=entry.properties.dtype)
        for key, entry in reader.read_metadata().state_dict_metadata.items()
        if hasattr(entry, "size") and "optimizer" not in key and "_extra_state" not in key
    }
    checkpoint.load(tensors, storage_reader=reader, no_dist=True)
    for stack in (r"layers\.(?!\d)", r"experts\.experts\.(?!\d)"):
        for key in [key for key in tensors if re.search(stack, key)]:
            for number, tensor in enumerate(tensors.pop(key)):
                tensors[re.sub(stack, rf"\g<0>{number}.", key)] = tensor
    return {key.removeprefix("module."): tensor.float() for key, tensor in tensors.items()}


def idle_adapters(adapters):
    """An adapter's second matrix starts at zero."""
    return [key for key, tensor in adapters.items() if "linear_out" in key and not tensor.any()]
