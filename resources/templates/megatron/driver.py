"""What Megatron's training loop needs from a script: a configuration, data sets and a forward step."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch
from callbacks import Watch
from job import Expectations
from launch import Launch
from megatron.core import parallel_state
from megatron.core.datasets import utils as data_utils
from megatron.core.enums import ModelType
from megatron.core.fusions.fused_bias_geglu import quick_gelu
from megatron.core.packed_seq_params import PackedSeqParams
from megatron.core.transformer.multi_token_prediction import get_mtp_ranks, mtp_on_this_rank
from megatron.core.utils import (
    flatten_batch_for_packed_sequences,
    get_attr_wrapped_model,
    get_batch_on_this_cp_rank,
    get_batch_on_this_tp_rank,
)
from megatron.training import argument_utils, get_args, pretrain
from megatron.training.arguments import parse_and_validate_args
from megatron.training.datasets.providers import build_gpt_datasets
from megatron.training.global_vars import set_run_config
from megatron.training.losses import build_loss_func
from megatron.training.utils import is_first_or_last_pipeline_stage

ACTIVATIONS = {"silu": torch.nn.functional.silu, "quick_gelu": quick_gelu}
BATCH_KEYS = ("tokens", "position_ids", "attention_mask", "labels", "loss_mask")
PACKING_KEYS = ("cu_seqlens", "cu_seqlens_padded", "max_seqlen")


def configure(flags: list[str], without_flag: dict[str, Any]) -> Any:
    sys.argv[1:] = flags
    args = parse_and_validate_args()
    if "activation_func" in without_flag:
        without_flag = without_flag | {"activation_func": ACTIVATIONS[without_flag["activation_func"]]}
    vars(args).update(without_flag)
    config = argument_utils.pretrain_cfg_container_from_args(
        args, data_cfg=argument_utils.gpt_data_config_from_args(args)
    )
    for name, value in without_flag.items():  # Megatron derives some of these from other flags
        if hasattr(config.model.transformer, name):
            setattr(config.model.transformer, name, value)
    set_run_config(config)
    return config


def use_built_helpers() -> None:
    """Megatron runs make for its index builder at each start. The wheel has that built already, and no Makefile."""
    if not Path(data_utils.__file__).with_name("Makefile").exists():
        data_utils.compile_helpers = lambda: None


def example_sets(folder: Path, samples: list[int]) -> Any:
    from examples import Examples

    args = get_args()
    if parallel_state.get_tensor_model_parallel_rank() > 0:
        return None, None, None
    settings = (args.seq_length, args.context_parallel_size, args.seed)
    validation = Examples(folder / "validation", samples[1], *settings) if args.eval_iters > 0 else None
    return Examples(folder / "training", samples[0], *settings), validation, None


def packing_of(batch: dict[str, Any]) -> PackedSeqParams:
    args = get_args()
    bounds = batch["cu_seqlens"].squeeze(0)
    longest = int(batch["max_seqlen"].item())
    return PackedSeqParams(
        qkv_format="thd",
        cu_seqlens_q=bounds,
        cu_seqlens_kv=bounds,
        max_seqlen_q=longest,
        max_seqlen_kv=longest,
        tokens_per_sample=args.seq_length,
        total_tokens=args.seq_length * args.micro_batch_size,  # from which Mamba finds where each example starts
    )


def next_batch(samples: Any, model: Any, is_packed: bool) -> dict[str, Any]:
    """This rank's part of a microbatch. The middle stages of a pipeline get their input from the stage before."""
    args = get_args()
    config = get_attr_wrapped_model(model, "config")
    chunk = get_attr_wrapped_model(model, "vp_stage")
    has_mtp = mtp_on_this_rank(
        layout=config.pipeline_model_parallel_layout,
        mtp_num_layers=config.mtp_num_layers,
        ignore_virtual=False,
        vp_stage=chunk,
    )
    keys = BATCH_KEYS + PACKING_KEYS if is_packed else BATCH_KEYS
    batch: dict[str, Any] = dict.fromkeys(keys)
    has_tokens = is_first_or_last_pipeline_stage(chunk) or has_mtp
    if not has_tokens and not is_packed:
        return batch
    tp_rank = parallel_state.get_tensor_model_parallel_rank()
    if tp_rank == 0:
        batch |= {key: tensor.cuda(non_blocking=True) for key, tensor in next(samples).items() if key in keys}
    batch = get_batch_on_this_tp_rank(
        batch,
        has_cu_seqlens=is_packed,
        dynamic_cp=False,
        create_attention_mask_in_dataloader=args.create_attention_mask_in_dataloader,
        broadcast_src_rank=parallel_state.get_tensor_model_parallel_src_rank(),
        broadcast_group=parallel_state.get_tensor_model_parallel_group(),
        cp_size=config.context_parallel_size,
        tp_rank=tp_rank,
        micro_batch_size=args.micro_batch_size,
        seq_length=args.seq_length,
        mtp_on_this_rank=has_mtp,
        pipeline_model_parallel_size=config.pipeline_model_parallel_size,
        is_pipeline_first_stage=parallel_state.is_pipeline_first_stage(),
        is_pipeline_last_stage=parallel_state.is_pipeline_last_stage(),
    )
    batch = flatten_batch_for_packed_sequences(batch)
    if not has_tokens:
        return batch | dict.fromkeys(BATCH_KEYS)
    return dict(get_batch_on_this_cp_rank(batch, False, parallel_state.get_context_parallel_group()))


def train(config: Any, launch: Launch, plan: Expectations) -> None:
    use_built_helpers()
    loss = build_loss_func(config)

    def data_sets(samples: list[int], vp_stage: int | None = None) -> Any:
        return example_sets(launch.examples, samples) if launch.examples else build_gpt_datasets(samples, vp_stage)

    vars(data_sets)["is_distributed"] = True  # every rank calls it, and those that need no data get none

    def forward_step(samples: Any, model: Any, return_schedule_plan: bool = False) -> tuple[Any, Any]:
        batch = next_batch(samples, model, launch.packs_examples)
        forward = model.build_schedule_plan if return_schedule_plan else model
        output = forward(
            batch["tokens"],
            batch["position_ids"],
            batch["attention_mask"],
            labels=batch["labels"],
            loss_mask=batch["loss_mask"],
            packed_seq_params=packing_of(batch) if launch.packs_examples else None,
        )
        return output, partial(loss, batch["loss_mask"], model=model)

    def embedding_ranks(stages: list[int]) -> list[int]:
        """The ranks that hold a copy of the embedding, and so have to add up its gradients."""
        holders = {stages[0]}
        if config.model.share_embeddings_and_output_weights:
            holders.add(stages[-1])
        if len(stages) > 1:
            holders.update(get_mtp_ranks(stages, config.model.transformer))
        return sorted(holders)

    pretrain(
        config,
        data_sets,
        ModelType.encoder_or_decoder,
        forward_step,
        get_embedding_ranks=embedding_ranks,
        callbacks=[Watch(config, plan, launch.pruner())],
    )
