"""Makes PyTorch take the CPU wherever it is asked for a GPU."""

import collections
import contextlib
import os
import types
from typing import Any

import torch

CPU = torch.device("cpu")


def is_gpu(device: Any) -> bool:
    return isinstance(device, (str, torch.device)) and str(device).startswith("cuda")


class OnCpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function: Any, kinds: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if is_gpu(keywords.get("device")) or type(keywords.get("device")) is int:
            keywords["device"] = CPU
        if keywords.get("pin_memory"):
            keywords["pin_memory"] = False
        if getattr(function, "__name__", "") in ("to", "_parse_to"):
            arguments = tuple(CPU if is_gpu(argument) else argument for argument in arguments)
        return function(*arguments, **keywords)


class TorchWithoutGpus:
    """Takes the place of torch in a module that builds a device from a GPU's number."""

    def device(self, *_: Any) -> Any:
        return CPU

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


class Stream(contextlib.nullcontext[None]):
    """A stream, event or device guard. On a CPU everything is done by the time that a call returns."""

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def record_event(self, *_: Any) -> "Stream":
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return returning(0)


def returning(value: Any) -> Any:
    return lambda *_, **__: value


def replace_runtime() -> None:
    cuda = torch.cuda
    for name in ("set_device", "synchronize", "empty_cache", "reset_peak_memory_stats", "init", "_lazy_init"):
        setattr(cuda, name, returning(None))
    for name in ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"):
        setattr(cuda, name, returning(0))
    for name in ("Stream", "Event", "stream", "current_stream", "default_stream", "device"):
        setattr(cuda, name, Stream)
    cuda.device_memory_used = returning(0)
    cuda.memory_stats = returning(collections.defaultdict(int))
    cuda.current_device = returning("cpu")
    cuda.device_count = lambda: int(os.environ.get("WORLD_SIZE", "1"))
    cuda.get_device_capability = returning((9, 0))
    cuda.get_device_name = returning("CPU")
    cuda.get_device_properties = returning(types.SimpleNamespace(major=9, minor=0, name="CPU", total_memory=1 << 36))
    cuda.is_current_stream_capturing = returning(False)
    cuda.nvtx.range_push = cuda.nvtx.range_pop = returning(None)
    cuda.manual_seed = cuda.manual_seed_all = torch.default_generator.manual_seed
    cuda.get_rng_state = cuda.random.get_rng_state = lambda *_, **__: torch.get_rng_state()
    cuda.set_rng_state = lambda state, *_, **__: torch.set_rng_state(state)
    cuda.FloatTensor = torch.FloatTensor
    cuda.LongTensor = torch.LongTensor


def replace_tensor_methods() -> None:
    real_type = torch.Tensor.type

    def gpu_type(tensor: Any, *arguments: Any, **keywords: Any) -> Any:
        """Megatron's optimizers tell parameters apart by the names of their types."""
        if arguments or keywords:
            return real_type(tensor, *arguments, **keywords)
        return real_type(tensor).replace("cuda.", "").replace("torch.", "torch.cuda.")

    torch.Tensor.cuda = torch.Tensor.pin_memory = torch.nn.Module.cuda = lambda self, *_, **__: self
    torch.Tensor.is_cuda = property(returning(True))
    torch.Tensor.record_stream = returning(None)
    torch.Tensor.type = gpu_type


def install() -> None:
    replace_runtime()
    replace_tensor_methods()
    OnCpu().__enter__()
