"""Prepares a Megatron-Bridge job's data, with the library's own builders."""

from pathlib import Path
from typing import Any

import finetuning
import inputs
from job import version
from megatron.bridge.data.builders import GPTSFTDatasetBuilder
from megatron.bridge.data.loaders import get_train_valid_test_num_samples
from megatron.bridge.data.sft_processing import ChatSFTPreprocessingConfig
from megatron.bridge.data.utils import pretrain_train_valid_test_datasets_provider
from megatron.bridge.recipes.utils.dataset_utils import default_squad_config
from megatron.bridge.training.tokenizers.tokenizer import build_tokenizer


def read_examples_from(dataset: Any, folder: Path) -> None:
    if dataset.hf_dataset is None:
        dataset.dataset_root = str(folder)
    else:
        dataset.hf_output_root = str(folder)
    if finetuning.holds_chats(folder):
        dataset.preprocessing = ChatSFTPreprocessingConfig(loss_mode="assistant")
    # Bridge's own names for these hold the seed, so that each seed would pack again.
    if dataset.enable_offline_packing:
        dataset.offline_packing_specs.packed_train_data_path = folder / "training.idx.parquet"
        dataset.offline_packing_specs.packed_val_data_path = folder / "validation.idx.parquet"
        dataset.offline_packing_specs.packed_metadata_path = folder / "packing.json"


def tokenizer_of(cfg: Any) -> Any:
    cfg.tokenizer.tensor_model_parallel_size = cfg.model.tensor_model_parallel_size
    return build_tokenizer(cfg.tokenizer)


def prepare_examples(cfg: Any, source: str | None = None) -> int:
    """Returns the training sequences. Without a source, the library fetches the data set that the config names."""
    dataset = cfg.dataset
    tokenizer = tokenizer_of(cfg)
    dataset.seed = 1234  # a run's own seed orders the packs, which all seeds share

    def build(folder: Path) -> list[Any]:
        read_examples_from(dataset, folder)
        return list(GPTSFTDatasetBuilder(config=dataset, tokenizer=tokenizer).build())

    def pack(folder: Path) -> None:
        for part in build(folder):
            if part is not None and len(part) > 0:
                part[0]  # records of the wrong form fail here, not on the GPUs

    validates = cfg.validation.eval_iters > 0
    request = finetuning.Request(
        tokenizer=cfg.tokenizer.tokenizer_model,
        trusts_code=(cfg.tokenizer.hf_tokenizer_kwargs or {}).get("trust_remote_code", False),
        seq_len=dataset.seq_length,
        global_batch=cfg.train.global_batch_size,
        packs=dataset.enable_offline_packing,
        validates=validates,
    )
    dataset.preprocessing = default_squad_config(dataset.seq_length).preprocessing  # until the records are known
    read_examples_from(dataset, Path("examples"))
    folder = finetuning.prepare(source, request, (version("megatron-bridge"), repr(dataset)), pack)
    training, validation, _ = build(folder)
    sequences = {"training": len(training)} | ({"validation": len(validation)} if validates else {})
    return finetuning.report(folder, sequences, request)


def build_index(cfg: Any, folder: str, training: list[str], validation: list[str]) -> None:
    dataset = cfg.dataset
    samples = get_train_valid_test_num_samples(cfg)

    def build(index: Path) -> None:
        dataset.path_to_cache = str(index)
        dataset.tokenizer = tokenizer_of(cfg)
        dataset.finalize()
        pretrain_train_valid_test_datasets_provider(list(samples), dataset)

    tokenizer = (cfg.tokenizer.tokenizer_model, cfg.tokenizer.vocab_size)
    settings = (version("megatron-core"), samples, dataset.seq_length, dataset.random_seed, dataset.split, tokenizer)
    inputs.build_index(folder, training, validation, settings, build)
