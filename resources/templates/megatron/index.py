"""Builds a Megatron-LM job's sample index, with the library's own builder."""

import os
from pathlib import Path

import inputs
from job import version
from launch import Launch

INDEX_FLAGS = ["--train-iters", "--global-batch-size", "--eval-interval", "--eval-iters", "--seq-length", "--seed"]
INDEX_FLAGS += ["--split", "--tokenizer-model", "--vocab-size"]


def fill_index(launch: Launch, index: Path) -> None:
    import driver
    from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
    from megatron.training import get_args
    from megatron.training.training import calculate_train_valid_test_num_samples
    from megatron.training.vocab_utils import build_tokenizer_and_pad_vocab_size

    os.environ["WORLD_SIZE"] = str(launch.gpus)  # Megatron checks the flags against it
    config = driver.configure([*launch.flags, "--data-cache-path", str(index)], launch.without_flag)
    config.finalize()
    model = config.model
    tp = model.transformer.tensor_model_parallel_size
    config.data.bind_tokenizer(
        build_tokenizer_and_pad_vocab_size(config.tokenizer, model.make_vocab_size_divisible_by, tp)
    )
    kind, settings, _ = config.data.builder_inputs()
    samples = calculate_train_valid_test_num_samples(
        config.train,
        config.validation,
        phase_transition_iterations=get_args().phase_transition_iterations,
        iteration=0,
    )
    BlendedMegatronDatasetBuilder(kind, samples, lambda: True, settings).build()


def build_index(launch: Launch, folder: str, training: list[str], validation: list[str]) -> None:
    def build(index: Path) -> None:
        if not launch.entry_point:  # a fork may index in its own way, and then does so when it starts
            fill_index(launch, index)

    settings = (version("megatron-core"), launch.entry_point, [launch.value_of(flag) for flag in INDEX_FLAGS])
    inputs.build_index(folder, training, validation, settings, build)
