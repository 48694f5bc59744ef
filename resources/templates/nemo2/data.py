"""Prepares a NeMo 2 job's data, with the library's own builders, and serves fine-tuning examples in order."""

from pathlib import Path
from typing import Any

import fiddle
import finetuning
import inputs
import numpy
from job import version
from nemo.collections.llm import FineTuningDataModule
from nemo.collections.llm.gpt.data import build_pretraining_datamodule
from nemo.collections.llm.gpt.data.packed_sequence import prepare_packed_sequence_data
from torch.utils.data import Dataset


class Epochs(Dataset):
    """The examples over and over, each time in a new order that only the seed decides."""

    def __init__(self, examples: Any, length: int, seed: int) -> None:
        self.examples = examples
        self.collate_fn = examples.collate_fn
        self.length = length
        self.seed = seed
        self.orders: dict[int, Any] = {}

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Any:
        epoch, position = divmod(index, len(self.examples))
        if epoch not in self.orders:
            self.orders = {epoch: numpy.random.default_rng([self.seed, epoch]).permutation(len(self.examples))}
        return self.examples[int(self.orders[epoch][position])]


class Examples(FineTuningDataModule):
    """NeMo's own order ignores the seed unless it packs, and changes with the number of steps."""

    def prepare_data(self) -> None:
        """prepare.py has packed already, and there may be no validation file."""

    def train_dataloader(self) -> Any:
        # After a resume NeMo's sampler counts only the samples that are left, while Lightning counts batches from the
        # first step. With twice the samples that the run needs, Lightning never takes the data to be used up.
        samples = Epochs(dataset_of(self, "training"), 2 * self.max_train_samples, self.seed)
        return self._create_dataloader(samples, mode="train")


def paths_of(data: Any, part: str) -> tuple[Path, Path | None]:
    """The records, and their packs if the job packs."""
    if part == "training":
        return data.train_path, data.train_path_packed if data.packed_sequence_specs else None
    return data.validation_path, data.validation_path_packed if data.packed_sequence_specs else None


def dataset_of(data: Any, part: str) -> Any:
    records, packs = paths_of(data, part)
    if packs is None:
        return data._create_dataset(records, **data.dataset_kwargs)
    return data._create_dataset(packs, pack_metadata_path=data.pack_metadata, **data.dataset_kwargs)


def pack_part(data: Any, part: str) -> None:
    records, packs = paths_of(data, part)
    if packs is not None and not packs.exists():
        prepare_packed_sequence_data(
            input_path=records,
            output_path=packs,
            output_metadata_path=data.pack_metadata,
            packed_sequence_size=data.packed_sequence_size,
            tokenizer=data.tokenizer,
            max_seq_length=data.seq_length,
            dataset_kwargs=data.dataset_kwargs,
        )


def prepare_examples(recipe: Any, source: str | None = None) -> int:
    """Returns the training sequences. Without a source, the data module fetches its own data set."""
    data = fiddle.build(recipe.data)
    validates = recipe.trainer.limit_val_batches > 0
    parts = ["training", "validation"] if validates else ["training"]

    def pack(folder: Path) -> None:
        numpy.random.seed(1234)  # NeMo packs in a random order, and a resumed run needs the same packs
        data.dataset_root = folder
        data.prepare_data()
        for part in parts:
            pack_part(data, part)
            dataset_of(data, part)[0]  # records of the wrong form fail here, not on the GPUs

    kind = type(data).__name__
    settings = (version("nemo-toolkit"), kind, data.seq_length, data.packed_sequence_size, data.dataset_kwargs)
    request = finetuning.Request(
        tokenizer=recipe.data.tokenizer.pretrained_model_name,
        trusts_code=False,
        seq_len=data.seq_length,
        global_batch=data.global_batch_size,
        packs=data.packed_sequence_specs is not None,
        validates=validates,
        reads_chats=False,
    )
    data.dataset_root = finetuning.prepare(source, request, settings, pack)
    return finetuning.report(data.dataset_root, {part: len(dataset_of(data, part)) for part in parts}, request)


def build_index(recipe: Any, folder: str, training: list[str], validation: list[str]) -> None:
    data = recipe.data
    trainer = recipe.trainer
    lengths = (trainer.max_steps, trainer.val_check_interval, trainer.limit_val_batches, trainer.limit_test_batches)

    def build(index: Path) -> None:
        data.index_mapping_dir = str(index)
        data.num_dataset_builder_threads = 32
        build_pretraining_datamodule(fiddle.build(data), *lengths)

    samples = (data.seq_length, data.global_batch_size, data.seed, data.split, repr(data.tokenizer))
    inputs.build_index(folder, training, validation, (version("megatron-core"), lengths, samples), build)
