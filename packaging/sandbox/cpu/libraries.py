"""Lets NeMo, Megatron-Bridge or Megatron-LM train on CPU ranks. A job's own files stay as they are."""

import contextlib
import importlib
import os
import types
from collections.abc import Iterator
from typing import Any

os.environ.update(TORCHDYNAMO_DISABLE="1", GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")

import absent
import collectives
import device
import engine
import mamba
import torch
import torch._dynamo
import transformers

TARGET = os.environ["MESHPLAN_TARGET"]


def adapt_core() -> None:
    from megatron.core.tensor_parallel import random
    from megatron.core.transformer.transformer_config import TransformerConfig

    random._set_cuda_rng_state = torch.cuda.set_rng_state
    random._get_cuda_rng_state = torch.cuda.get_rng_state
    validate = TransformerConfig.__post_init__

    def without_fused_kernels(config: Any) -> None:
        config.apply_rope_fusion = config.moe_permute_fusion = config.moe_router_fusion = False
        validate(config)

    TransformerConfig.__post_init__ = without_fused_kernels


def adapt_bridge() -> None:
    from megatron.bridge.peft import utils
    from megatron.bridge.training import eval, initialize, setup, train

    initialize.compile_helpers = device.returning(None)  # the wheel has the library, but no Makefile
    setup.initialize_megatron = lambda **settings: initialize.initialize_megatron(allow_no_cuda=True, **settings)
    utils.version = device.returning(absent.ENGINE_VERSIONS[absent.RELEASE])
    setup.set_jit_fusion_options = device.returning(None)
    for module in (train, eval):  # this one is ModelOpt's
        module.get_tensor_shapes_adjust_fn_for_distillation = device.returning(None)


def seed_conversions() -> None:
    """Bridge seeds Megatron's generators for a conversion only where it sees a GPU, and Mamba's layers need them."""
    from megatron.bridge.training import model_load_save
    from megatron.core.tensor_parallel import model_parallel_cuda_manual_seed

    unseeded = model_load_save.temporary_distributed_context

    @contextlib.contextmanager
    def seeded(**settings: Any) -> Iterator[None]:
        with unseeded(**settings):
            model_parallel_cuda_manual_seed(0)
            yield

    model_load_save.temporary_distributed_context = seeded


def adapt_training_loop() -> None:
    from megatron.core.extensions import transformer_engine
    from megatron.core.fusions import fused_bias_swiglu, fused_row_copy
    from megatron.core.models.common.embeddings import rotary_pos_embedding
    from megatron.training import training

    transformer_engine._te_autocast_depth = device.returning(0)
    rotary_pos_embedding.torch = device.TorchWithoutGpus()
    fused_bias_swiglu.HAVE_TRITON = fused_row_copy.HAVE_TRITON = False
    initialize = training.initialize_megatron
    training.initialize_megatron = lambda *given, **settings: initialize(*given, allow_no_cuda=True, **settings)
    writer = importlib.import_module("nvidia_resiliency_ext.checkpointing.async_ckpt.filesystem_async")
    vars(writer)["_results_queue"] = None
    training.set_jit_fusion_options = device.returning(None)


def adapt_nemo() -> None:
    import modelopt.torch.opt
    from lightning.pytorch import LightningModule
    from lightning.pytorch.accelerators import CUDAAccelerator
    from megatron.core.datasets import utils as data_utils
    from nemo.collections.llm.peft import utils
    from nemo.lightning.io import pl

    modelopt.torch.opt.ModeloptStateManager = types.SimpleNamespace(is_converted=device.returning(False))
    CUDAAccelerator.is_available = staticmethod(device.returning(True))
    CUDAAccelerator.parse_devices = staticmethod(lambda count: list(range(count)))
    CUDAAccelerator.get_parallel_devices = staticmethod(lambda devices: [device.CPU] * len(devices))
    CUDAAccelerator.setup_device = CUDAAccelerator.setup = CUDAAccelerator.teardown = device.returning(None)
    LightningModule.device = property(device.returning(device.CPU))
    utils.version = device.returning(absent.ENGINE_VERSIONS[absent.RELEASE])
    data_utils.compile_helpers = device.returning(None)
    pl._fix_tensors_device = lambda checkpoint: checkpoint


def install() -> None:
    transformers.utils.is_torch_cuda_available()  # it remembers the true answer
    device.install()
    collectives.install()
    absent.install_for_release()
    engine.install()
    mamba.install()
    adapt_core()
    if TARGET == "nemo2":
        adapt_nemo()
    else:
        adapt_bridge()  # Megatron-LM's jobs convert weights with it
    if absent.RELEASE == "26.12":
        seed_conversions()
        adapt_training_loop()
