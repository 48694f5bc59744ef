"""Holds a NeMo 2 run to its plan: checks it at the start, and ends it where the plan says."""

from typing import Any

import torch
from job import Expectations, announce_finish, megatron_sizes, show_life, train_recomputed_adapters
from lightning.pytorch import Callback, LightningModule, Trainer
from nemo.collections.common.tokenizers.null_tokenizer import NullTokenizer
from nemo.lightning.io import IOMixin, track_io
from nemo.lightning.megatron_init import _set_random_seed
from nemo.lightning.megatron_parallel import MegatronParallel
from stopping import listen_for_term, stop_requested


def init_ddp_in_order(model: MegatronParallel, init_ddp: Any = MegatronParallel.init_ddp) -> None:
    """NeMo copies the weights into their buffers on a stream that waits for no other, and so may copy zeros."""
    torch.cuda.synchronize()
    init_ddp(model)
    torch.cuda.synchronize()


MegatronParallel.init_ddp = init_ddp_in_order
track_io(NullTokenizer)  # or NeMo cannot write a checkpoint's context


def validation_loss(trainer: Trainer) -> float:
    """The last validation loss, on every rank; only the last pipeline stage has it by itself."""
    loss = torch.tensor(
        float(trainer.callback_metrics.get("val_loss", 0.0)),
        device=trainer.strategy.root_device,
    )
    torch.distributed.broadcast(loss, src=torch.distributed.get_world_size() - 1)
    return float(loss)


def restore_schedule(trainer: Trainer, module: LightningModule) -> None:
    """A checkpoint brings along the schedule that it was trained with, but the plan's is the one in force."""
    planned = module.optim.lr_scheduler
    for scheduler in (each.scheduler for each in trainer.lr_scheduler_configs):
        scheduler.max_steps = planned.max_steps
        scheduler.warmup_steps = planned.warmup_steps
        scheduler.constant_steps = planned.constant_steps
        scheduler.decay_steps = planned.max_steps - planned.warmup_steps - planned.constant_steps
        scheduler.min_lr = planned.min_lr
        scheduler.base_lrs = [module.optim.config.lr] * len(scheduler.base_lrs)
        for group, rate in zip(scheduler.optimizer.param_groups, scheduler.get_lr(), strict=True):
            group["lr"] = rate


class Seed(Callback, IOMixin):
    """NeMo has no setting for the seed of weights and dropout."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        _set_random_seed(self.seed)


class Watch(Callback, IOMixin):
    def __init__(self, **plan: Any) -> None:
        self.plan = Expectations(**plan)
        self.plan.check_versions()
        self.stop_step = self.plan.last_step
        self.first_step = 0
        self.reached = False

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        config = getattr(module.config, "language_transformer_config", module.config)
        found = megatron_sizes() | {
            "vp": config.virtual_pipeline_model_parallel_size or 1,
            "seq_len": trainer.datamodule.seq_length,
            "layers": config.num_layers,
        }
        self.plan.check_sizes(found, config.vocab_size, trainer.datamodule.tokenizer.vocab_size)
        self.first_step = trainer.global_step
        self.stop_step = self.plan.stop_after(trainer.global_step)
        train_recomputed_adapters(trainer.strategy.megatron_parallel)
        if trainer.checkpoint_callback is not None:
            listen_for_term()  # Lightning's own handler would leave without saving

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: Any, **__: Any) -> None:
        # LoRA loads its optimizer only after on_train_start.
        if trainer.ckpt_path is not None and trainer.global_step == self.first_step:
            restore_schedule(trainer, module)
        self.plan.start_timing()

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.plan.stop_timing()
        if trainer.checkpoint_callback is not None and stop_requested():
            trainer.should_stop = True
            trainer.limit_val_batches = 0  # validation would come before the save
        if trainer.global_step >= self.stop_step:
            trainer.should_stop = True
            # Lightning validates whenever it stops early.
            if trainer.global_step % trainer.val_check_interval != 0:
                trainer.limit_val_batches = 0

    def on_validation_batch_end(self, *_: Any, **__: Any) -> None:
        show_life()

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.plan.target_loss is not None and self.plan.is_reached(validation_loss(trainer)):
            self.reached = trainer.should_stop = True

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        # NeMo skips its final save when the run ends on a validation step.
        saver = trainer.checkpoint_callback
        if saver is not None and trainer.global_step > saver._last_global_step_saved:
            saver._save_last_checkpoint(trainer, saver._monitor_candidates(trainer))
        if self.reached or trainer.global_step >= self.plan.last_step:
            announce_finish()
