"""Puts a plain-PyTorch Transformer Engine, and Apex's one kernel, where Megatron looks for them."""

import contextlib
import importlib
from typing import Any

import engine_layers
import torch


class FusedAdam(torch.optim.Optimizer):
    """AdamW that counts its steps for each group, as the fused one does and as Megatron's checkpoints expect."""

    def __init__(self, params: Any, lr: float, betas: Any, eps: float, weight_decay: float, **_: Any) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "bias_correction": True}
        super().__init__(params, defaults)

    def initialize_state(self, parameter: Any, *_: Any) -> None:
        self.state[parameter] = {"exp_avg": torch.zeros_like(parameter), "exp_avg_sq": torch.zeros_like(parameter)}

    def step(self, closure: Any = None) -> None:
        for group in self.param_groups:
            if not group["params"]:
                continue
            group["step"] = group.get("step", 0) + 1
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self.update(parameter, group)

    def update(self, parameter: Any, group: dict[str, Any]) -> None:
        if not self.state[parameter]:
            self.initialize_state(parameter)
        beta1, beta2 = group["betas"]
        gradient = parameter.grad.detach()
        mean = self.state[parameter]["exp_avg"].lerp_(gradient, 1 - beta1) / (1 - beta1 ** group["step"])
        square = self.state[parameter]["exp_avg_sq"].lerp_(gradient.square(), 1 - beta2) / (1 - beta2 ** group["step"])
        parameter.data -= group["lr"] * (mean / (square.sqrt() + group["eps"]) + group["weight_decay"] * parameter.data)


def multi_tensor_applier(operation: Any, _overflow: Any, tensor_lists: Any, *arguments: Any) -> Any:
    return operation(tensor_lists, *arguments)


def multi_tensor_l2norm(tensor_lists: Any, _per_tensor: bool) -> tuple[Any, None]:
    norms = torch.stack([tensor.float().norm() for tensor in tensor_lists[0]])
    return norms.norm().reshape(1), None


def multi_tensor_scale(tensor_lists: Any, scale: Any) -> None:
    for source, destination in zip(*tensor_lists, strict=True):
        destination.copy_(source * scale)


def parallel_cross_entropy(logits: Any, labels: Any, *_: Any, **__: Any) -> Any:
    from megatron.core.tensor_parallel import vocab_parallel_cross_entropy

    return vocab_parallel_cross_entropy(logits, labels)


def accumulate_weight_gradient(inputs: Any, output_gradient: Any, main_gradient: Any) -> None:
    main_gradient += output_gradient.flatten(0, -2).float().T @ inputs.flatten(0, -2).float()


def get_cpu_offload_context(*_: Any, **__: Any) -> tuple[Any, None]:
    return contextlib.nullcontext(), None


class SplitAlongDim:
    @staticmethod
    def apply(tensor: Any, dimension: int, sizes: list[int]) -> Any:
        return tensor.split(sizes, dimension)


def get_dummy_wgrad(shape: list[int], dtype: Any, **_: Any) -> Any:
    return torch.zeros(shape, dtype=dtype)


def general_gemm(first: Any, second: Any, out_dtype: Any = None, layout: str = "TN", **options: Any) -> list[Any]:
    """The router's product. As in cuBLAS, the matrices are stored by column."""
    first = first.T if layout[0] == "T" else first
    second = second.T if layout[1] == "T" else second
    product = second.float() @ first.float()
    if options.get("bias") is not None:
        product += options["bias"]
    return [product.to(out_dtype or first.dtype)]


def install() -> None:
    """Call this after absent.install_for_release() and before Megatron is imported."""
    layers = ("RMSNorm", "LayerNorm", "Linear", "LayerNormLinear", "GroupedLinear", "DotProductAttention")
    optimizers = (FusedAdam, multi_tensor_applier, multi_tensor_l2norm, multi_tensor_scale)
    contents: dict[str, dict[str, Any]] = {
        "transformer_engine.pytorch": {name: getattr(engine_layers, name) for name in layers},
        "transformer_engine.pytorch.optimizers": {each.__name__: each for each in optimizers}
        | {"multi_tensor_scale_tensor": multi_tensor_scale},
        "transformer_engine.pytorch.cross_entropy": {"parallel_cross_entropy": parallel_cross_entropy},
        "transformer_engine.pytorch.cpu_offload": {"get_cpu_offload_context": get_cpu_offload_context},
        "transformer_engine.pytorch.attention": {"_SplitAlongDim": SplitAlongDim},
        "transformer_engine.pytorch.module.base": {"get_dummy_wgrad": get_dummy_wgrad},
        "transformer_engine.pytorch.cpp_extensions": {"general_gemm": general_gemm},
        "fused_weight_gradient_mlp_cuda": dict.fromkeys(
            ("wgrad_gemm_accum_fp32", "wgrad_gemm_accum_fp16"), accumulate_weight_gradient
        ),
    }
    for module, members in contents.items():
        vars(importlib.import_module(module)).update(members)
