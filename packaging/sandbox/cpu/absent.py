"""Empty stand-ins for packages that need a GPU, a compiler or an account, so that the libraries can be imported."""

import abc
import importlib.abc
import importlib.machinery
import sys
import types


class Anything(abc.ABCMeta):
    """A class that can be subclassed, called, used as a decorator, and asked for any attribute."""

    def __getattr__(cls, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return placeholder(name)

    def __iter__(cls):
        return iter(())

    def __getitem__(cls, _):
        return cls


def placeholder(name):
    def attribute(self, wanted):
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
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, placeholder(name))
        return getattr(self, name)


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, versions):
        self.versions = versions

    def version(self, name):
        return next(
            (v for package, v in self.versions.items() if f"{name}.".startswith(f"{package}.")),
            None,
        )

    def find_spec(self, name, path, target=None):
        if self.version(name):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        module = EmptyModule(spec.name)
        module.__version__ = self.version(spec.name)
        return module

    def exec_module(self, module):
        pass


def install(versions):
    """Makes each package of `versions` importable, with that version and no content."""
    sys.meta_path.append(Finder(versions))
