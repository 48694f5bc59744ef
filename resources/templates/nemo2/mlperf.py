"""Writes the events of MLPerf Training's Llama 3.1 benchmark to mlperf.log, from the first rank."""

from typing import Any

from callbacks import validation_loss
from job import RUN, SEED, is_first_rank
from lightning.pytorch import Callback, LightningModule, Trainer
from megatron.core.num_microbatches_calculator import get_num_microbatches
from mlperf_logging import mllog
from mlperf_logging.mllog import constants
from nemo.lightning.io import IOMixin


def log(kind: str, key: str, value: Any = None, **metadata: Any) -> None:
    """`kind` is start, end or event."""
    if is_first_rank():
        getattr(mllog.get_mllogger(), kind)(key=key, value=value, metadata=metadata)


class MLPerfLog(Callback, IOMixin):
    def __init__(self, start_step: int, target_loss: float) -> None:
        self.start_step = start_step
        self.target_loss = target_loss
        self.reached = False
        if is_first_rank():
            RUN.mkdir(parents=True, exist_ok=True)
            mllog.config(filename=str(RUN / f"mlperf{SEED}.log"))
        log("event", constants.CACHE_CLEAR, True)
        log("start", constants.INIT_START)

    def samples(self, trainer: Trainer) -> int:
        return int((trainer.global_step - self.start_step) * trainer.datamodule.global_batch_size)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        adam, schedule, data = (
            module.optim.config,
            module.optim.lr_scheduler,
            trainer.datamodule,
        )
        facts = {
            constants.SUBMISSION_BENCHMARK: "llama31_405b",
            constants.SUBMISSION_ORG: "reference_implementation",
            constants.SUBMISSION_DIVISION: constants.CLOSED,
            constants.SUBMISSION_STATUS: constants.ONPREM,
            constants.SUBMISSION_PLATFORM: f"{trainer.num_nodes} nodes",
            constants.SEED: data.seed,
            constants.GLOBAL_BATCH_SIZE: data.global_batch_size,
            constants.GRADIENT_ACCUMULATION_STEPS: get_num_microbatches(),
            constants.MAX_SEQUENCE_LENGTH: data.seq_length,
            constants.EVAL_SAMPLES: trainer.limit_val_batches * data.global_batch_size,
            constants.INIT_CHECKPOINT_STEP: trainer.global_step,
            constants.OPT_NAME: "adamw",
            constants.OPT_BASE_LR: adam.lr,
            constants.OPT_ADAMW_BETA_1: adam.adam_beta1,
            constants.OPT_ADAMW_BETA_2: adam.adam_beta2,
            constants.OPT_ADAMW_EPSILON: adam.adam_eps,
            constants.OPT_ADAMW_WEIGHT_DECAY: adam.weight_decay,
            constants.OPT_GRADIENT_CLIP_NORM: adam.clip_grad,
            constants.OPT_END_LR: schedule.min_lr,
            constants.OPT_LR_WARMUP_STEPS: schedule.warmup_steps,
            constants.OPT_LR_DECAY_STEPS: trainer.max_steps - schedule.warmup_steps,
            constants.OPT_LR_DECAY_SCHEDULE: "cosine with linear warmup",
        }
        for key, value in facts.items():
            log("event", key, value)
        log("end", constants.INIT_STOP)
        log("start", constants.RUN_START)
        log("start", constants.EPOCH_START, samples_count=self.samples(trainer))
        log("start", constants.BLOCK_START, samples_count=self.samples(trainer))

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        log("end", constants.BLOCK_STOP, samples_count=self.samples(trainer))
        log("start", constants.EVAL_START, samples_count=self.samples(trainer))

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        loss = validation_loss(trainer)
        self.reached = self.reached or loss <= self.target_loss
        log("event", constants.EVAL_ACCURACY, loss, samples_count=self.samples(trainer))
        log("end", constants.EVAL_STOP, samples_count=self.samples(trainer))
        if not trainer.should_stop:
            log("start", constants.BLOCK_START, samples_count=self.samples(trainer))

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        status = constants.SUCCESS if self.reached else constants.ABORTED
        log("end", constants.EPOCH_STOP, samples_count=self.samples(trainer))
        log(
            "end",
            constants.RUN_STOP,
            samples_count=self.samples(trainer),
            status=status,
        )
        log("event", constants.TRAIN_SAMPLES, self.samples(trainer))
