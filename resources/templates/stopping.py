"""Lets a job save and end early: before its time limit, or when it is preempted."""

import os
import signal
import threading
from pathlib import Path
from typing import Any

import torch
from job import is_first_rank

terminated = threading.Event()


def note_term(*_: Any) -> None:
    terminated.set()


def obey_only_parent() -> None:
    """Some sites signal every process of a job, and a data-loader worker that dies takes the trainer with it."""

    def wait_for_parent() -> None:
        while signal.sigwaitinfo({signal.SIGTERM}).si_pid != os.getppid():
            pass
        os._exit(0)

    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    threading.Thread(target=wait_for_parent, daemon=True).start()


def listen_for_term() -> None:
    signal.signal(signal.SIGTERM, note_term)


def survive_term() -> None:
    """From here on TERM is a request to stop, in this process and its helpers."""
    listen_for_term()
    os.register_at_fork(after_in_child=obey_only_parent)


def is_asked_here() -> bool:
    """train.sbatch makes the file shortly before the time limit."""
    stop_file = os.environ.get("MESHPLAN_STOP")
    return terminated.is_set() or (is_first_rank() and stop_file is not None and Path(stop_file).exists())


def stop_requested() -> bool:
    """The same answer on every rank."""
    votes = torch.tensor(int(is_asked_here()), device="cuda")
    torch.distributed.all_reduce(votes)
    if votes > 0 and is_first_rank():
        print("meshplan: asked to stop; saving a checkpoint first")
    return bool(votes > 0)
