"""Holds a Megatron-LM run to its plan: checks it at the start, and ends it where the plan says."""

from typing import Any

from job import Expectations, announce_finish, loss_of_last_stage, megatron_sizes, show_life
from megatron.training import get_tokenizer
from megatron.training.callbacks import Callback, CallbackContext
from saving import Pruner
from stopping import stop_requested


class Watch(Callback):
    def __init__(self, config: Any, plan: Expectations, pruner: Pruner | None) -> None:
        self.pruner = pruner
        self.config = config
        self.plan = plan
        plan.check_versions()

    def on_train_start(self, context: CallbackContext) -> None:
        model = self.config.model
        found = megatron_sizes() | {
            "vp": model.transformer.virtual_pipeline_model_parallel_size or 1,
            "seq_len": self.config.data.dataset.sequence_length,
            "layers": model.transformer.num_layers,
        }
        if not model.transformer.num_moe_experts:
            found["etp"] = self.plan.sizes["etp"]  # without experts it has no flag, and no effect
        self.plan.check_sizes(found, model.vocab_size, get_tokenizer().vocab_size)
        self.leave_after(self.plan.stop_after(context.train_state.iteration))

    def leave_after(self, step: int) -> None:
        # Megatron saves and leaves at the first multiple of exit_interval. At the last step it saves by itself.
        if step < self.plan.last_step:
            self.config.train.exit_interval = step

    def on_train_step_start(self, context: CallbackContext) -> None:
        self.plan.start_timing()

    def on_train_step_end(self, context: CallbackContext) -> None:
        self.plan.stop_timing()
        if self.config.checkpoint.save and stop_requested():
            self.leave_after(context.train_state.iteration + 1)  # it has not counted this step yet
            context.train_state.do_valid = False  # validation would come before the save

    def on_checkpoint_saved(self, context: CallbackContext) -> None:
        if self.pruner:
            self.pruner.note_last_save()

    def on_eval_step_end(self, context: CallbackContext) -> None:
        show_life()

    def on_test_step_end(self, context: CallbackContext) -> None:
        show_life()

    def on_eval_end(self, context: CallbackContext) -> None:
        is_running = context.train_state.iteration < self.plan.last_step
        if self.plan.target_loss is None or not is_running:
            return
        if self.plan.is_reached(loss_of_last_stage(context.total_loss_dict)):
            self.leave_after(context.train_state.iteration)
            announce_finish()

    def on_train_end(self, context: CallbackContext) -> None:
        if context.train_state.iteration >= self.plan.last_step:
            announce_finish()
