"""Holds a Megatron-Bridge run to its plan: checks it at the start, and ends it where the plan says."""

import logging
from pathlib import Path
from typing import Any

from job import Expectations, announce_finish, loss_of_last_stage, megatron_sizes, show_life, train_recomputed_adapters
from megatron.bridge.training.callbacks import Callback, CallbackContext
from saving import Pruner
from stopping import stop_requested


def is_real_failure(record: logging.LogRecord) -> bool:
    """Bridge leaves through sys.exit(0) after an early save, and would log that as "Pretrain failed"."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, SystemExit) and not error.code)


class Watch(Callback):
    def __init__(self, kept_checkpoints: int | None = None, **plan: Any) -> None:
        self.kept_checkpoints = kept_checkpoints
        self.pruner: Pruner | None = None
        self.plan = Expectations(**plan)
        self.plan.check_versions()
        logging.getLogger("megatron.bridge.training.pretrain").addFilter(is_real_failure)

    def on_train_start(self, context: CallbackContext) -> None:
        cfg = context.state.cfg
        found = megatron_sizes() | {
            "vp": cfg.model.virtual_pipeline_model_parallel_size or 1,
            "seq_len": cfg.dataset.seq_length,
            "layers": cfg.model.num_layers,
        }
        self.plan.check_sizes(found, cfg.model.vocab_size, context.state.tokenizer.vocab_size)
        if cfg.peft is not None:
            train_recomputed_adapters(context.model)
        if self.kept_checkpoints:
            self.pruner = Pruner(Path(cfg.checkpoint.save), self.kept_checkpoints)
        self.leave_after(context, self.plan.stop_after(context.state.train_state.step))

    def leave_after(self, context: CallbackContext, step: int) -> None:
        # Bridge saves and leaves at the first multiple of exit_interval. At the last step it saves by itself.
        if step < self.plan.last_step:
            context.state.cfg.train.exit_interval = step

    def on_train_step_start(self, context: CallbackContext) -> None:
        self.plan.start_timing()

    def on_train_step_end(self, context: CallbackContext) -> None:
        self.plan.stop_timing()
        if context.state.cfg.checkpoint.save and stop_requested():
            self.leave_after(context, context.state.train_state.step + 1)  # it has not counted this step yet
            context.state.train_state.do_valid = False  # validation would come before the save

    def on_checkpoint_save(self, context: CallbackContext) -> None:
        if self.pruner:
            self.pruner.note_last_save()

    def on_eval_step_end(self, context: CallbackContext) -> None:
        show_life()

    def on_test_step_end(self, context: CallbackContext) -> None:
        show_life()

    def on_eval_end(self, context: CallbackContext) -> None:
        if self.plan.target_loss is None:
            return
        if self.plan.is_reached(loss_of_last_stage(context.total_loss_dict)):
            context.state.cfg.train.exit_interval = context.state.train_state.step
            announce_finish()

    def on_train_end(self, context: CallbackContext) -> None:
        if context.state.train_state.step >= self.plan.last_step:
            announce_finish()
