"""What a job knows about its run, and what it checks, whichever library trains."""

import hashlib
import importlib.metadata
import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

RUN = Path(os.environ.get("MESHPLAN_RUN", "runs/by-hand")).absolute()
SEED = os.environ.get("MESHPLAN_SEED", "")
PREPARED = Path("prepared").absolute()
INDEX = f"index{SEED}"


def seed(default: int) -> int:
    return int(SEED or default)


def prepared(name: str) -> Path:
    """What import.py or prepare.py has left for this job: a link from the job's folder into a cache."""
    return (PREPARED / name).resolve()


def counted_steps() -> int:
    """What the plan's epochs come to. Until prepare.py has counted the data, any number serves."""
    link = PREPARED / "steps"
    return int(os.readlink(link)) if link.is_symlink() else 1000


def is_indexed(path: str) -> bool:
    return Path(f"{path}.idx").exists()


def name_of_text(path: str) -> str:
    return "text-" + hashlib.sha256(path.encode()).hexdigest()[:12]


def indexed(blend: list[str]) -> list[str]:
    """With what tokenizing.py has made in the place of each path to raw text."""
    links = [PREPARED / name_of_text(entry) for entry in blend]
    return [str(link.resolve() / "text") if link.exists() else entry for entry, link in zip(blend, links, strict=True)]


def folder_with(file: str, folder: str, otherwise: str) -> str:
    return folder if Path(folder, file).is_file() else otherwise


def starting_weights(initial: Path) -> Path:
    """import.py converts a folder that is in Hugging Face's format."""
    return prepared("weights") if (initial / "config.json").is_file() else initial


def require(config: object, name: str) -> None:
    if not hasattr(config, name):
        raise AttributeError(f"The plan overrides {name}, but {type(config).__name__} has no such attribute.")


def is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"


def show_life() -> None:
    """For the watchdog of attempts.sh, while the log has no new steps."""
    if is_first_rank() and "MESHPLAN_STOP" in os.environ:
        Path(os.environ["MESHPLAN_STOP"] + ".alive").touch()


def version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "absent"


def megatron_sizes() -> dict[str, int]:
    """The sizes of the process groups and batches that Megatron really built."""
    import torch
    from megatron.core import num_microbatches_calculator as batches
    from megatron.core import parallel_state as state

    return {
        "gpus": torch.distributed.get_world_size(),
        "tp": state.get_tensor_model_parallel_world_size(),
        "pp": state.get_pipeline_model_parallel_world_size(),
        "cp": state.get_context_parallel_world_size(),
        "ep": state.get_expert_model_parallel_world_size(),
        "etp": state.get_expert_tensor_parallel_world_size(),
        "micro_batch": batches.get_micro_batch_size(),
        "global_batch": batches.get_current_global_batch_size(),
    }


def loss_of_last_stage(losses: dict[str, Any] | None) -> float:
    """On every rank. Only the last pipeline stage computes it."""
    import torch

    loss = torch.tensor(float((losses or {}).get("lm loss", 0.0)), device="cuda")
    torch.distributed.broadcast(loss, src=torch.distributed.get_world_size() - 1)
    return float(loss)


def train_recomputed_adapters(chunks: Any) -> None:
    """A recomputed layer gets no backward pass unless its input wants a gradient, and a frozen embedding's does not."""
    import torch
    from megatron.core.models.common.embeddings.language_model_embedding import LanguageModelEmbedding

    def want_gradient(_module: Any, _inputs: Any, output: Any) -> Any:
        if torch.is_grad_enabled() and not output.requires_grad:
            return output.detach().requires_grad_()
        return output

    for chunk in chunks:
        for module in chunk.modules():
            if isinstance(module, LanguageModelEmbedding) and module.config.recompute_granularity is not None:
                module.register_forward_hook(want_gradient)


@dataclass
class Expectations:
    """What the plan says of the run. Each library's callback reports to this."""

    name: str
    sizes: dict[str, int]
    batch: dict[str, int]
    vocabulary: int
    last_step: int
    steps_per_job: int | None = None
    start_step: int = 0
    target_loss: float | None = None
    step_time_limit: float | None = None
    step_started: float = field(default=0.0, init=False)
    steps_timed: int = field(default=0, init=False)

    def check_versions(self) -> None:
        versions = json.loads(Path(__file__).with_name("versions.json").read_text())
        packages = (*versions, "transformer-engine", "torch")
        if is_first_rank():
            print(
                f"meshplan: {self.name} with",
                ", ".join(f"{name} {version(name)}" for name in packages),
            )
        for name, wanted in versions.items():
            # A source tree on the Python path has no version to compare.
            if version(name) != "absent" and not version(name).startswith(wanted + "."):
                raise RuntimeError(f"meshplan: the plan is for {name} {wanted}, but the image has {version(name)}.")

    def check_sizes(self, found: dict[str, int], vocabulary: int, tokens: int) -> None:
        if is_first_rank():
            print("meshplan: effective sizes", found, "vocabulary", vocabulary)
        planned = self.sizes | self.batch
        wrong = [f"{key} is {found[key]}, not {value}" for key, value in planned.items() if found[key] != value]
        if vocabulary < max(self.vocabulary, tokens):
            wrong.append(
                f"the vocabulary is {vocabulary}, but the model has {self.vocabulary} and the tokenizer {tokens}"
            )
        if wrong:
            raise RuntimeError("meshplan: the job contradicts its plan: " + "; ".join(wrong))

    def stop_after(self, step: int) -> int:
        """The step at which a job that starts from `step` ends."""
        if self.steps_per_job is None:
            return self.last_step
        return min(
            self.last_step,
            step + self.steps_per_job - (step - self.start_step) % self.steps_per_job,
        )

    def start_timing(self) -> None:
        self.step_started = time.monotonic()

    def stop_timing(self) -> None:
        seconds = time.monotonic() - self.step_started
        self.steps_timed += 1
        # The first step also compiles kernels and connects the GPUs.
        if self.step_time_limit is not None and self.steps_timed > 1 and seconds > self.step_time_limit:
            raise RuntimeError(f"meshplan: a step took {seconds:.1f} s, above the limit of {self.step_time_limit} s.")

    def is_reached(self, loss: float) -> bool:
        return self.target_loss is not None and loss <= self.target_loss


def announce_finish() -> None:
    """Tells the rest of the chain that nothing is left to do."""
    if is_first_rank():
        RUN.mkdir(parents=True, exist_ok=True)
        (RUN / f"finished{SEED}").touch()
        print("meshplan: training finished")
