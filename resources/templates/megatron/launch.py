"""Hands a job's flags to meshplan's own driver, or to the entry point that the cluster's profile names."""

import os
import runpy
import shlex
import signal
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import stopping
from job import Expectations, announce_finish
from saving import Pruner, saved_steps


def read_flags() -> list[str]:
    return shlex.split(Path(__file__).with_name("flags.txt").read_text(encoding="utf-8"), comments=True)


def repeat_stop_requests() -> None:
    """Megatron saves and leaves on TERM, but only once it listens, so the signal is sent until the process ends."""
    while not stopping.is_asked_here():
        time.sleep(0.1)
    while True:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.1)


def keep_pruning(pruner: Pruner) -> None:
    """Another entry point does not say when it has saved."""
    while True:
        pruner.note_last_save()
        time.sleep(1)


@dataclass
class Launch:
    flags: list[str]
    gpus: int
    without_flag: dict[str, Any] = field(default_factory=dict)
    kept_checkpoints: int | None = None
    entry_point: str | None = None
    examples: Path | None = None
    packs_examples: bool = False

    def value_of(self, flag: str) -> str | None:
        places = [place for place, word in enumerate(self.flags) if word == flag]
        return self.flags[places[-1] + 1] if places else None

    def number_of(self, flag: str) -> int:
        return int(str(self.value_of(flag)))

    def pruner(self) -> Pruner | None:
        return Pruner(Path(str(self.value_of("--save"))), self.kept_checkpoints) if self.kept_checkpoints else None

    def train(self, plan: Expectations) -> None:
        if self.entry_point:
            self.run_entry_point(self.entry_point, plan)
            return
        import driver  # with an entry point, the image may lack what this imports

        driver.train(driver.configure(self.flags, self.without_flag), self, plan)

    def run_entry_point(self, script: str, plan: Expectations) -> None:
        """Its folder comes first on the path, so that a fork's own megatron package is the one that runs."""
        flags = self.flags.copy()
        folder = self.value_of("--save")
        if folder:
            loaded = 0 if "--finetune" in flags else saved_steps(Path(self.value_of("--load") or folder))
            flags += ["--exit-signal-handler", "--exit-interval", str(plan.stop_after(loaded))]
            threading.Thread(target=repeat_stop_requests, daemon=True).start()
            if pruner := self.pruner():
                threading.Thread(target=keep_pruning, args=(pruner,), daemon=True).start()
        sys.path.insert(0, str(Path(script).parent))
        sys.argv = [script, *flags]
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as leaving:
            if leaving.code:
                raise
        if not folder or saved_steps(Path(folder)) >= plan.last_step:
            announce_finish()
