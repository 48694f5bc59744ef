"""Empty stand-ins for packages that need a GPU, a compiler or an account, so that the libraries can be imported."""

import abc
import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# The environment of each release lies in a folder of that name.
RELEASE = Path(sys.prefix).name
# What a release's libraries import, but need for none of our jobs.
OF_BRIDGE = ["modelopt", "triton", "megatron.energon", "diffusers", "nvidia_resiliency_ext"]
OPTIONAL = {
    "26.08": OF_BRIDGE,
    "26.12": [*OF_BRIDGE, "transformer_engine_torch"],
    "25.09": [
        "modelopt",
        "megatron.energon",
        "nvidia_resiliency_ext",
        "nv_one_logger",
        "onnx",
        "leptonai",
        "boto3",
        "botocore",
        "qwen_vl_utils",
    ],
}
# The Transformer Engine of each release's image.
ENGINE_VERSIONS = {"25.09": "2.7.0", "26.08": "2.18.0", "26.12": "2.19.0"}


class Anything(abc.ABCMeta):
    """A class that can be subclassed, called, used as a decorator, and asked for any attribute."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return placeholder(name)

    def __iter__(cls) -> Iterator[Any]:
        return iter(())

    def __getitem__(cls, _: Any) -> Any:
        return cls


def placeholder(name: str) -> Anything:
    def attribute(self: Any, wanted: str) -> Any:
        if wanted.startswith("_"):
            raise AttributeError(wanted)
        return placeholder(wanted)

    members = {
        "__init__": lambda self, *args, **kwargs: None,
        "__call__": lambda self, *args, **kwargs: args[0] if args else self,
        "__getattr__": attribute,
        "__enter__": lambda self: self,
        "__exit__": lambda self, *args: False,
    }
    return Anything(name, (), members)


class EmptyModule(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, placeholder(name))
        return getattr(self, name)


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, versions: dict[str, str]) -> None:
        self.versions = versions

    def version(self, name: str) -> str | None:
        return next((v for package, v in self.versions.items() if f"{name}.".startswith(f"{package}.")), None)

    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if self.version(name):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> EmptyModule:
        module = EmptyModule(spec.name)
        vars(module)["__version__"] = self.version(spec.name)
        return module

    def exec_module(self, module: types.ModuleType) -> None:
        pass


def install(versions: dict[str, str]) -> None:
    """Makes each package of `versions` importable, with that version and no content, unless it is installed."""
    sys.meta_path.append(Finder(versions))


def install_for_release() -> None:
    optional = dict.fromkeys([*OPTIONAL[RELEASE], "fused_weight_gradient_mlp_cuda"], "9.0.0")
    install(optional | {"transformer_engine": ENGINE_VERSIONS[RELEASE]})
    if RELEASE == "26.12":
        decoder = "megatron.bridge.diffusion.data.common.safe_decoder"  # on import it reaches into Energon
        sys.modules[decoder] = EmptyModule(decoder)
        # Megatron looks through the fields of Triton's options.
        importlib.import_module("triton.backends.nvidia.compiler").CUDAOptions.__dataclass_fields__ = {}
