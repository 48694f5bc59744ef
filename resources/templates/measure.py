"""Times what decides a training step on this cluster: products, attention, launches, collectives and writes.

All ranks work at once, as they do in training, and the slowest of them counts. meshplan reads the last line.
"""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.attention import SDPBackend, sdpa_kernel

RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
NODES = int(os.environ.get("SLURM_JOB_NUM_NODES", "1"))
RANKS_PER_NODE = RANKS // NODES
# A GPU reaches its power limit within a second, and then runs more slowly than in a burst.
WARM_SECONDS, TIMED_SECONDS = 1.5, 1.5

Operation = Callable[[], object]


def slowest_seconds(operation: Operation, repeats: int = 1) -> float:
    dist.barrier()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        operation()
    torch.cuda.synchronize()
    seconds = torch.tensor((time.perf_counter() - start) / repeats, device="cuda")
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return float(seconds)


def sustained_seconds(operation: Operation) -> float:
    operation()
    once = slowest_seconds(operation)
    warm = slowest_seconds(operation, int(WARM_SECONDS / once) + 1)
    return slowest_seconds(operation, int(TIMED_SECONDS / warm) + 1)


def rate(prepare: Callable[[int], tuple[Operation, float]], size: int) -> float:
    """Work a second. `prepare` gives an operation of a size, and its work. Very slow hardware gets a smaller size."""
    for divisor in (16, 4, 1):
        operation, work = prepare(size // divisor)
        operation()
        if slowest_seconds(operation) > 0.1:
            break
    return work / sustained_seconds(operation)


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def product(size: int) -> tuple[Operation, float]:
    left, right = random(size, size), random(size, size)
    return lambda: left @ right.T, 2 * size**3


def attention(tokens: int) -> tuple[Operation, float]:
    """Both passes. The causal mask halves the work, and the backward pass counts as twice the forward pass."""
    heads, width = 16, 128
    inputs = [random(1, heads, tokens, width).requires_grad_() for _ in range(3)]
    gradient = random(1, heads, tokens, width)

    def both_passes() -> object:
        with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION], set_priority=True):
            output = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
        return torch.autograd.grad(output, inputs, gradient)

    return both_passes, 3 * 2 * heads * width * tokens**2


def launch_seconds() -> float:
    """For the two passes of one module whose kernels take no time."""
    modules = [torch.nn.Linear(64, 64), torch.nn.LayerNorm(64)]
    stack = torch.nn.Sequential(*modules * 50).cuda().bfloat16()
    tokens = random(8, 64)
    return sustained_seconds(lambda: stack(tokens).sum().backward()) / len(stack)


def gather_rate(group: dist.ProcessGroup) -> float:
    """Bytes a second that each member sends."""
    members = group.size()

    def gather(values: int) -> tuple[Operation, float]:
        own = random(values // members)
        whole = own.repeat(members)
        return lambda: dist.all_gather_into_tensor(whole, own, group), own.nbytes * (members - 1)

    return rate(gather, 1 << 28)


def exchange_rate(group: dist.ProcessGroup, share_counted: float) -> float:
    """The same for an all-to-all of the size that experts exchange."""

    def exchange(values: int) -> tuple[Operation, float]:
        sent = random(values // group.size() * group.size())
        received = torch.empty_like(sent)
        return lambda: dist.all_to_all_single(received, sent, group=group), sent.nbytes * share_counted

    return rate(exchange, 1 << 26)


def own_group(groups: list[range]) -> dist.ProcessGroup:
    group, _ = dist.new_subgroups_by_enumeration([list(ranks) for ranks in groups])
    return group


def link_rates() -> dict[str, float]:
    rates = {}
    if RANKS_PER_NODE > 1:
        node = own_group([range(first, first + RANKS_PER_NODE) for first in range(0, RANKS, RANKS_PER_NODE)])
        rates["node_gather_gb_per_s"] = gather_rate(node) / 1e9
        rates["node_all_to_all_gb_per_s"] = exchange_rate(node, 1 - 1 / RANKS_PER_NODE) / 1e9
    if NODES > 1:
        # With one rank of each node in a group, every byte crosses the network, and all adapters are busy.
        rail = own_group([range(first, RANKS, RANKS_PER_NODE) for first in range(RANKS_PER_NODE)])
        rates["network_gather_gb_per_s"] = gather_rate(rail) / 1e9
        rates["network_all_to_all_gb_per_s"] = exchange_rate(own_group([range(RANKS)]), 1 - 1 / NODES) / 1e9
    return rates


def write_rate() -> float:
    """Bytes a second that all ranks of one node write, each to a file of its own in the job's folder."""
    path = Path(os.environ["MESHPLAN_RUN"]) / f"written-{RANK}"
    block = os.urandom(1 << 22)

    def write(blocks: int) -> tuple[Operation, float]:
        def to_storage() -> None:
            with path.open("wb") as file:
                file.writelines([block] * blocks)
                file.flush()
                os.fsync(file.fileno())

        return to_storage, RANKS_PER_NODE * blocks * len(block)

    try:
        return rate(write, 1024)
    finally:
        path.unlink(missing_ok=True)


def main() -> None:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    results = {
        "device": torch.cuda.get_device_name(),
        "product_tflops": rate(product, 8192) / 1e12,
        "attention_tflops": rate(attention, 16384) / 1e12,
        "launch_us": launch_seconds() * 1e6,
        **link_rates(),
        "node_write_gb_per_s": write_rate() / 1e9,
    }
    if RANK == 0:
        print("meshplan: measured", json.dumps(results), flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
