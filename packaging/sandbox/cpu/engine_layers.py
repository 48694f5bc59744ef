"""Transformer Engine's layers in plain PyTorch, with the same arguments and parameter names, in BF16 only."""

import contextlib
from typing import Any

import torch
from torch.nn import Parameter, functional


class Layer(torch.nn.Module):
    """What Megatron asks any of these layers about FP8."""

    def __init__(self) -> None:
        super().__init__()
        self.fp8 = self.fp8_calibration = False
        self.fp8_meta = {"fp8_checkpoint": False}

    def init_fp8_metadata(self, **_: Any) -> None:
        pass

    def get_extra_state(self) -> Any:
        return torch.empty(0, dtype=torch.uint8)

    def set_extra_state(self, state: Any) -> None:
        pass


def whole_on_each_rank(value: Any, options: dict[str, Any]) -> Any:
    """Under sequence parallelism, Megatron sums the gradients of the parameters that are marked so."""
    parameter = Parameter(value.to(options["params_dtype"]))
    parameter.sequence_parallel = options.get("sequence_parallel", False)
    return parameter


def new_gain(width: int, options: dict[str, Any]) -> Any:
    return whole_on_each_rank(torch.full((width,), 0.0 if options.get("zero_centered_gamma") else 1.0), options)


def normalized(values: Any, gain: Any, bias: Any, layer: Any) -> Any:
    gain = gain.float() + float(layer.zero_centered_gamma)
    if bias is None:
        return functional.rms_norm(values.float(), gain.shape, gain, layer.eps).to(values.dtype)
    return functional.layer_norm(values.float(), gain.shape, gain, bias.float(), layer.eps).to(values.dtype)


class RMSNorm(Layer):
    def __init__(self, normalized_shape: int = 0, hidden_size: int = 0, **options: Any) -> None:
        super().__init__()
        self.eps = options["eps"]
        self.zero_centered_gamma = options["zero_centered_gamma"]
        self.weight = new_gain(normalized_shape or hidden_size, options)

    def forward(self, values: Any) -> Any:
        return normalized(values, self.weight, getattr(self, "bias", None), self)


class LayerNorm(RMSNorm):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.bias = whole_on_each_rank(torch.zeros_like(self.weight), options)


class Sharded(Layer):
    """A layer of matrices that may be split by column or by row among the ranks of a tensor group."""

    def __init__(self, in_features: int, out_features: int, **options: Any) -> None:
        super().__init__()
        self.options = options
        self.parallel_mode = options["parallel_mode"]
        self.tp_group = options["tp_group"]
        self.tp_size = options["tp_size"]
        self.sequence_parallel = options["sequence_parallel"] and self.tp_size > 1
        self.use_bias = options["bias"]
        self.return_bias = options["return_bias"]
        self.in_features = in_features // self.tp_size if self.parallel_mode == "row" else in_features
        self.out_features = out_features // self.tp_size if self.parallel_mode == "column" else out_features
        self.ub_overlap_ag = self.ub_overlap_ag_fprop = self.ub_overlap_rs_dgrad = False

    def mark_split(self, parameter: Any, dimension: int) -> Any:
        parameter.tensor_model_parallel = self.parallel_mode is not None
        parameter.partition_dim = dimension
        parameter.partition_stride = 1
        return parameter

    def new_weight(self) -> Any:
        weight = torch.empty(self.out_features, self.in_features, dtype=self.options["params_dtype"])
        tracker = self.options["get_rng_state_tracker"]
        name = self.options.get("rng_tracker_name") or "model-parallel-rng"
        with tracker().fork(name) if tracker else contextlib.nullcontext():
            if self.options["init_method"] is not None:
                self.options["init_method"](weight)
        return self.mark_split(Parameter(weight), 1 if self.parallel_mode == "row" else 0)

    def new_bias(self) -> Any:
        zeros = torch.zeros(self.out_features if self.use_bias else 0, dtype=self.options["params_dtype"])
        if not self.use_bias:
            return zeros
        if self.parallel_mode == "row":
            return whole_on_each_rank(zeros, self.options)
        return self.mark_split(Parameter(zeros), 0)


class Linear(Sharded):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.weight = self.new_weight()
        self.bias = self.new_bias()

    def whole_input(self, values: Any) -> Any:
        from megatron.core import tensor_parallel

        if self.parallel_mode != "column" or self.tp_size == 1:
            return values
        if self.sequence_parallel:
            return tensor_parallel.gather_from_sequence_parallel_region(values, group=self.tp_group)
        return tensor_parallel.copy_to_tensor_model_parallel_region(values, group=self.tp_group)

    def summed_output(self, values: Any) -> Any:
        from megatron.core import tensor_parallel

        if self.parallel_mode != "row" or self.tp_size == 1:
            return values
        if self.sequence_parallel:
            return tensor_parallel.reduce_scatter_to_sequence_parallel_region(values, group=self.tp_group)
        return tensor_parallel.reduce_from_tensor_model_parallel_region(values, group=self.tp_group)

    def product(self, whole_input: Any) -> list[Any]:
        output = self.summed_output(functional.linear(whole_input, self.weight))
        if self.return_bias:
            return [output, self.bias]
        return [output + self.bias if self.use_bias else output]

    def forward(self, values: Any, **_: Any) -> Any:
        return as_result(self.product(self.whole_input(values)))


def as_result(outputs: list[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


class LayerNormLinear(Linear):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.eps = options["eps"]
        self.zero_centered_gamma = options["zero_centered_gamma"]
        self.return_layernorm_output = self.return_layernorm_output_gathered = False
        self.layer_norm_weight = new_gain(self.in_features, options)
        self.layer_norm_bias = None
        if options["normalization"] == "LayerNorm":
            self.layer_norm_bias = whole_on_each_rank(torch.zeros(self.in_features), options)

    def forward(self, values: Any, **_: Any) -> Any:
        normal = normalized(values, self.layer_norm_weight, self.layer_norm_bias, self)
        whole = self.whole_input(normal)
        outputs = self.product(whole)
        if self.return_layernorm_output:  # for an adapter
            outputs.append(whole if self.return_layernorm_output_gathered else normal)
        return as_result(outputs)


class GroupedLinear(Sharded):
    """Megatron itself talks between the ranks that share an expert."""

    def __init__(self, num_gemms: int, **options: Any) -> None:
        super().__init__(**options)
        self.num_gemms = num_gemms
        for expert in range(num_gemms):
            setattr(self, f"weight{expert}", self.new_weight())
            setattr(self, f"bias{expert}", self.new_bias())

    def forward(self, values: Any, tokens_per_expert: list[int], **_: Any) -> Any:
        biases = [getattr(self, f"bias{expert}") for expert in range(self.num_gemms)]
        adds_bias = self.use_bias and not self.return_bias
        products = [
            functional.linear(tokens, getattr(self, f"weight{expert}"), biases[expert] if adds_bias else None)
            for expert, tokens in enumerate(values.split(list(tokens_per_expert)))
        ]
        return (torch.cat(products), biases) if self.return_bias else torch.cat(products)


class DotProductAttention(Layer):
    """Causal attention, with windows, sinks, and the borders of packed examples."""

    def __init__(self, num_attention_heads: int, **options: Any) -> None:
        super().__init__()
        if "cp_group" in options:
            raise NotImplementedError("The CPU trainer has no context parallelism.")
        self.scale = options.get("softmax_scale")
        self.window = options.get("window_size")
        self.dropout = options["attention_dropout"]
        self.softmax_offset = None
        if options.get("softmax_type") == "learnable":
            self.softmax_offset = Parameter(torch.zeros(num_attention_heads // options["tp_size"]))

    def visible_keys(self, length: int, starts: Any) -> Any:
        position = torch.arange(length)
        distance = position[:, None] - position[None, :]
        visible = distance >= 0
        if self.window is not None and self.window[0] >= 0:
            visible &= distance <= self.window[0]
        if starts is not None:
            example = torch.bucketize(position, starts, right=True)
            visible &= example[:, None] == example[None, :]
        return visible

    def set_context_parallel_group(self, *_: Any) -> None:
        raise NotImplementedError("The CPU trainer has no context parallelism.")

    def forward(self, query: Any, key: Any, value: Any, _mask: Any = None, **options: Any) -> Any:
        dtype = query.dtype
        is_packed = options.get("qkv_format") == "thd"
        starts = options.get("cu_seqlens_q_padded")
        if starts is None:
            starts = options.get("cu_seqlens_q")
        if is_packed:
            query, key, value = query[:, None], key[:, None], value[:, None]
        copies = query.shape[2] // key.shape[2]
        key, value = key.repeat_interleave(copies, dim=2), value.repeat_interleave(copies, dim=2)
        scores = torch.einsum("qbhd,kbhd->bhqk", query.float(), key.float()) * (self.scale or key.shape[3] ** -0.5)
        scores = scores.masked_fill(~self.visible_keys(len(query), starts), -torch.inf)
        if self.softmax_offset is not None:
            sinks = self.softmax_offset.float().view(1, -1, 1, 1).expand(*scores.shape[:3], 1)
            scores = torch.cat([scores, sinks], dim=-1)
        weights = functional.dropout(scores.softmax(-1)[..., : len(key)], self.dropout, self.training)
        output = torch.einsum("bhqk,kbhd->qbhd", weights, value.float()).flatten(2).to(dtype)
        return output[:, 0] if is_packed else output
