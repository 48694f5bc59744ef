"""Turns a checkpoint of Megatron-Bridge or Megatron-LM into a Hugging Face folder, with Bridge's converter."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pretrained
from cache import replace_link
from job import prepared
from saving import TRACKER, folder_of_step, saved_steps
from start import require_unchanged, saved_shapes


@dataclass
class Adapters:
    base: Path
    rank: int
    alpha: int
    targets: list[str]
    are_merged: bool


def load_weights(model: Any, checkpoint: Path, adapters: bool) -> None:
    """Either the adapters or all else, in whatever layout they were saved."""
    from megatron.core import dist_checkpointing
    from megatron.core.dist_checkpointing.dict_utils import nested_values

    wanted = {
        key: tensor
        for key, tensor in model.sharded_state_dict().items()
        if (".adapter." in key) == adapters and "_extra_state" not in key
    }
    known = {tensor.key for tensor in nested_values(wanted)}
    strangers = [key for key in saved_shapes(checkpoint) if not any(key.startswith(name) for name in known)]
    if strangers:
        raise SystemExit(f"meshplan: the export would lose {strangers[0]}, for which the config has no place.")
    loaded = dist_checkpointing.load(wanted, str(checkpoint))
    model.load_state_dict({key: loaded[key] for key in wanted}, strict=False)


def in_bf16(tensor: Any, generator: Any) -> Any:
    """Rounds at random. The base weights are BF16 numbers, so rounding to the nearest would erase a small adapter."""
    import torch

    tensor = tensor.float().contiguous()
    if tensor.dim() < 2:  # no adapter reaches these, and some are trained in FP32
        return tensor.bfloat16() if tensor.bfloat16().float().equal(tensor) else tensor.clone()
    dropped_bits = torch.randint(1 << 16, tensor.shape, dtype=torch.int32, generator=generator)
    return ((tensor.view(torch.int32) + dropped_bits) & -(1 << 16)).view(torch.float32).bfloat16()


def save_merged(bridge: Any, chunks: Any, folder: Path) -> None:
    import torch
    from huggingface_hub import save_torch_state_dict

    generator = torch.Generator().manual_seed(0)
    merged = bridge.export_hf_weights([chunk.float() for chunk in chunks], cpu=True, show_progress=False)
    save_torch_state_dict({name: in_bf16(tensor, generator) for name, tensor in merged}, folder)


def last_of(folder: Path) -> Path:
    """`folder` is that of one step, or of a run."""
    if not (folder / TRACKER).is_file():
        return folder
    is_release = (folder / TRACKER).read_text().strip() == "release"
    return folder / "release" if is_release else folder_of_step(folder, saved_steps(folder))


@dataclass
class Export:
    source: str
    config: dict[str, Any]
    traits: dict[str, Any]
    seq_len: int
    mtp_layers: int
    tokenizer: str | None = None
    trusts_tokenizer_code: bool = False
    adapters: Adapters | None = None

    def trained_config(self) -> dict[str, Any]:
        """The source's, with what the plan has changed."""
        config = pretrained.read_config(self.source)
        scaling = self.config.get("rope_scaling")
        if scaling and not scaling.get("rope_type") and not config["rope_scaling"]:
            raise SystemExit(f"meshplan: the plan scales its rotary positions, and {self.source} does not say how.")
        scaling = (config["rope_scaling"] or {}) | scaling if scaling else None
        config |= self.config | {"rope_scaling": scaling, "dtype": "bfloat16", "torch_dtype": "bfloat16"}
        config["max_position_embeddings"] = max(self.seq_len, config.get("max_position_embeddings", 0))
        if "num_nextn_predict_layers" in config or "kv_lora_rank" in config:
            config["num_nextn_predict_layers"] = self.mtp_layers
        if "layer_types" in config and len(set(config["layer_types"])) == 1:
            config["layer_types"] = config["layer_types"][:1] * config["num_hidden_layers"]
        return {key: value for key, value in config.items() if key not in ("quantization_config", "auto_map")}

    def build(self, bridge: Any, lora: Any) -> Any:
        provider = bridge.to_megatron_provider(load_weights=False)
        for name, planned in self.traits.items():
            found = getattr(provider, name, planned)
            if (list(found) if isinstance(found, tuple) else found) != planned:
                raise SystemExit(
                    f"meshplan: no export, because {name} is {planned} in the plan and {found} in {self.source}."
                )
        provider.perform_initialization = False
        provider.finalize()
        if lora:
            provider.register_pre_wrap_hook(lambda chunks: lora(chunks, training=False))
        return provider.provide_distributed_model(wrap_with_ddp=False, use_cpu_initialization=True)

    def convert(self, checkpoint: Path, folder: Path) -> None:
        from megatron.bridge import AutoBridge
        from megatron.bridge.peft.lora import LoRA
        from megatron.bridge.training.model_load_save import temporary_distributed_context
        from megatron.core.tensor_parallel import model_parallel_cuda_manual_seed
        from transformers import AutoConfig

        (folder / "config.json").write_text(json.dumps(self.trained_config(), indent=2) + "\n")
        bridge = AutoBridge.from_hf_config(AutoConfig.from_pretrained(folder))
        adapters = self.adapters
        lora = LoRA(dim=adapters.rank, alpha=adapters.alpha, target_modules=adapters.targets) if adapters else None
        with temporary_distributed_context(backend="gloo"):
            model_parallel_cuda_manual_seed(0)  # Mamba layers ask for this generator, even if they draw nothing
            chunks = self.build(bridge, lora)
            load_weights(chunks[0], checkpoint, adapters=adapters is not None)
            if not adapters:
                bridge.save_hf_weights(chunks, folder, show_progress=False)
            elif adapters.are_merged:
                load_weights(chunks[0], last_of(adapters.base), adapters=False)
                save_merged(bridge, chunks, folder)
            else:
                (folder / "config.json").unlink()
                base = self.source if adapters.base == prepared("weights") else str(adapters.base)
                bridge.save_hf_adapter(chunks, folder, lora, base_model_name_or_path=base, show_progress=False)

    def save_tokenizer(self, folder: Path) -> None:
        """With the tokens at which generation stops, which the source knows only for its own tokenizer."""
        from transformers import AutoTokenizer, GenerationConfig

        if not self.tokenizer:
            return
        tokenizer = AutoTokenizer.from_pretrained(self.tokenizer, trust_remote_code=self.trusts_tokenizer_code)
        tokenizer.save_pretrained(folder)
        if files := pretrained.files_of(self.tokenizer, ["generation_config.json"]):
            shutil.copyfile(files[0], folder / files[0].name)
        else:
            ends = GenerationConfig(bos_token_id=tokenizer.bos_token_id, eos_token_id=tokenizer.eos_token_id)
            ends.save_pretrained(folder)

    def write(self, checkpoints: Path) -> None:
        """Into export/step-N beside the checkpoints. export/last leads to the model of the last one."""
        last = saved_steps(checkpoints)
        step = int(os.environ.get("MESHPLAN_EXPORT_STEP") or last)
        checkpoint = folder_of_step(checkpoints, step)
        if not (checkpoint / ".metadata").is_file():
            steps = [folder.parent.name[5:].lstrip("0") for folder in sorted(checkpoints.glob("iter_*/.metadata"))]
            raise SystemExit(f"meshplan: {checkpoints} has no checkpoint of step {step}. It has: {', '.join(steps)}.")
        if self.adapters:
            require_unchanged(checkpoints, weights="weights")
        ending = "-adapter" if self.adapters and not self.adapters.are_merged else ""
        folder = checkpoints / "export" / f"step-{step}{ending}"
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix="partial-") as scratch:
            draft = Path(scratch, "new")
            draft.mkdir()
            self.convert(checkpoint, draft)
            self.save_tokenizer(draft)
            if folder.exists():
                folder.rename(Path(scratch, "old"))
            draft.rename(folder)
        if step == last:
            replace_link(folder.with_name(f"last{ending}"), folder.name)
        print(f"meshplan: exported step {step} to {folder}")
