"""The two parts of the mamba_ssm package that training uses, in plain PyTorch."""

import importlib
from typing import Any

import absent
import torch
from torch.nn import functional


class GroupedNorm(torch.nn.Module):
    def __init__(self, width: int, eps: float, group_size: int, dtype: Any, **_: Any) -> None:
        super().__init__()
        self.eps = eps
        self.group_size = group_size
        self.weight = torch.nn.Parameter(torch.ones(width, dtype=dtype))

    def forward(self, values: Any) -> Any:
        groups = values.float().unflatten(-1, (-1, self.group_size))
        return (functional.rms_norm(groups, (self.group_size,), eps=self.eps).flatten(-2) * self.weight).to(
            values.dtype
        )


def convolve_and_scan(projected: Any, filters: Any, bias: Any, step_bias: Any, decay: Any, **options: Any) -> Any:
    """`projected` has the gate, the input with its B and C, and the step size, for each token of each sample."""
    if options.get("seq_idx") is not None:
        raise NotImplementedError("The CPU trainer cannot pack sequences for Mamba.")
    heads, groups, length = len(decay), options["ngroups"], projected.shape[1]
    inner = heads * options["headdim"]
    gate, mixed, step = projected.float().split([inner, len(filters), heads], dim=-1)
    padded = functional.pad(mixed.transpose(1, 2), (filters.shape[1] - 1, 0))
    mixed = functional.silu(functional.conv1d(padded, filters.float()[:, None], bias.float(), groups=len(filters)))
    values, maps = mixed.transpose(1, 2).split([inner, len(filters) - inner], dim=-1)
    values = values.unflatten(-1, (heads, -1))
    write, read = maps.unflatten(-1, (2, groups, -1)).repeat_interleave(heads // groups, dim=3).unbind(2)
    step = functional.softplus(step + step_bias)
    faded = (step * decay).cumsum(1)
    is_future = torch.ones(length, length, dtype=torch.bool).triu(1)[:, :, None]
    kept = (faded[:, :, None] - faded[:, None]).masked_fill(is_future, -torch.inf).exp()
    weights = torch.einsum("bqhn,bkhn->bqkh", read, write) * kept * step[:, None]
    output = torch.einsum("bqkh,bkhp->bqhp", weights, values) + options["D"].float()[:, None] * values
    return (output.flatten(2) * functional.silu(gate)).to(projected.dtype)


def install() -> None:
    if absent.RELEASE == "26.12":  # loaded any later, transformers' own model would take the stand-ins for kernels
        importlib.import_module("transformers.models.nemotron_h.modeling_nemotron_h")
    absent.install({"mamba_ssm": "2.3.0"})
    vars(importlib.import_module("mamba_ssm.ops.triton.layernorm_gated"))["RMSNorm"] = GroupedNorm
    scans = importlib.import_module("mamba_ssm.ops.triton.ssd_combined")
    vars(scans)["mamba_split_conv1d_scan_combined"] = convolve_and_scan
