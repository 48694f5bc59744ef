"""Holds a Megatron-Bridge run to its plan: checks it at the start, and ends it where the plan says."""

from typing import Any

import torch
from job import Expectations, megatron_sizes
from megatron.bridge.training.callbacks import Callback, CallbackContext


class Watch(Callback):
    def __init__(self, **plan: Any) -> None:
        self.plan = Expectations(**plan)
        self.plan.check_versions("megatron-bridge", "0.6", "0.19")

    def on_train_start(self, context: CallbackContext) -> None:
        cfg = context.state.cfg
        found = megatron_sizes() | {
            "vp": cfg.model.virtual_pipeline_model_parallel_size or 1,
            "seq_len": cfg.dataset.seq_length,
            "layers": cfg.model.num_layers,
        }
        self.plan.check_sizes(found, cfg.model.vocab_size, context.state.tokenizer.vocab_size)
        # Bridge saves and leaves at each multiple of this, and the first one comes now.
        stop_step = self.plan.stop_after(context.state.train_state.step)
        if stop_step < self.plan.last_step:
            cfg.train.exit_interval = stop_step

    def on_train_step_start(self, context: CallbackContext) -> None:
        self.plan.start_timing()

    def on_train_step_end(self, context: CallbackContext) -> None:
        self.plan.stop_timing()

    def on_eval_end(self, context: CallbackContext) -> None:
        if self.plan.target_loss is None:
            return
        # Only the last pipeline stage has the loss.
        loss = torch.tensor(float((context.total_loss_dict or {}).get("lm loss", 0.0)), device="cuda")
        torch.distributed.broadcast(loss, src=torch.distributed.get_world_size() - 1)
        if self.plan.is_reached(float(loss)):
            context.state.cfg.train.exit_interval = context.state.train_state.step
            self.plan.finish()

    def on_train_end(self, context: CallbackContext) -> None:
        if context.state.train_state.step >= self.plan.last_step:
            self.plan.finish()
