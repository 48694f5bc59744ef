"""Runs NCCL's process groups on gloo, and makes the collectives that gloo lacks out of those that it has."""

import contextlib
import os
from typing import Any

import torch
import torch.distributed as dist

gloo_init = dist.init_process_group
gloo_group = dist.new_group
gloo_barrier = dist.barrier
gloo_all_reduce = dist.all_reduce
gloo_all_gather = dist.all_gather
gloo_isend = dist.isend


class Done:
    def wait(self, *_: Any) -> bool:
        return True


def handle(async_op: bool) -> Done | None:
    return Done() if async_op else None


def init_process_group(backend: Any = None, rank: int = -1, world_size: int = -1, **_: Any) -> None:
    """The ranks meet in a file of the job's, since PyTorch's own meeting point would listen on every interface."""
    rank = rank if rank >= 0 else int(os.environ["RANK"])
    world_size = world_size if world_size > 0 else int(os.environ["WORLD_SIZE"])
    store = dist.HashStore()
    if world_size > 1:
        store = dist.FileStore(f"{os.environ['MESHPLAN_STOP']}-ranks-{os.environ['MASTER_PORT']}", world_size)
    gloo_init("gloo", store=store, rank=rank, world_size=world_size)


def new_group(*arguments: Any, backend: Any = None, pg_options: Any = None, **keywords: Any) -> Any:
    return gloo_group(*arguments, backend="gloo", **keywords)


def barrier(*arguments: Any, device_ids: Any = None, **keywords: Any) -> Any:
    return gloo_barrier(*arguments, **keywords)


def all_reduce(tensor: Any, op: Any = dist.ReduceOp.SUM, group: Any = None, async_op: bool = False) -> Done | None:
    if op == dist.ReduceOp.AVG:
        gloo_all_reduce(tensor, dist.ReduceOp.SUM, group)
        tensor.div_(dist.get_world_size(group))
    else:
        gloo_all_reduce(tensor, op, group)
    return handle(async_op)


def reduce_scatter(
    output: Any, tensor: Any, op: Any = dist.ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> Done | None:
    total = tensor.detach().clone()
    all_reduce(total, op, group)
    output.data.copy_(total.reshape(dist.get_world_size(group), -1)[dist.get_rank(group)].view_as(output))
    return handle(async_op)


def all_gather(output: Any, tensor: Any, group: Any = None, async_op: bool = False) -> Done | None:
    if tensor.numel() > 0:
        parts = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
        dist.all_gather(parts, tensor.detach().clone(), group)
        output.data.copy_(torch.stack(parts).view_as(output))
    return handle(async_op)


def all_gather_list(parts: list[Any], tensor: Any, group: Any = None, async_op: bool = False) -> Done | None:
    """NCCL also gathers parts of unequal size, as Muon's are."""
    if all(part.shape == tensor.shape for part in parts):
        gloo_all_gather(parts, tensor, group)
        return handle(async_op)
    parts[dist.get_rank(group)].copy_(tensor)
    for rank, part in enumerate(parts):
        dist.broadcast(part, group=group, group_src=rank)
    return handle(async_op)


def isend(tensor: Any, *arguments: Any, **keywords: Any) -> Any:
    """Megatron frees a stage's output as soon as it is on its way, which NCCL allows and gloo does not."""
    return gloo_isend(tensor.detach().clone(), *arguments, **keywords)


def install() -> None:
    dist.isend = dist.distributed_c10d.isend = isend
    dist.init_process_group = init_process_group
    dist.new_group = new_group
    dist.barrier = barrier
    dist.all_reduce = all_reduce
    dist.all_gather = all_gather_list
    dist.reduce_scatter_tensor = dist._reduce_scatter_base = reduce_scatter
    dist.all_gather_into_tensor = dist._all_gather_base = all_gather
    dist._coalescing_manager = lambda *_, **__: contextlib.nullcontext(Done())
    dist.distributed_c10d._coalescing_manager = dist._coalescing_manager
