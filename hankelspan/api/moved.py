"""Keep pickles loading when modules move.

A pickle names a public class as `hankelspan.NAME`. Those of release 0.1 name modules that no longer
exist, and a finder answers for them.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any, TypeVar

T = TypeVar("T", bound=type)

_MOVED = {"estimators", "model", "results", "spectral", "tagger", "tagging"}  # with all below them


def exported(cls: T) -> T:
    """Make `hankelspan.NAME` the name that pickles and tracebacks give the class."""
    cls.__module__ = "hankelspan"
    return cls


def _moved(module: str, name: str) -> Any:
    """Look up the class `name` that an old pickle expects in `module`, which has moved.

    Return the public class of that name, or else `SimpleNamespace`, to hold the fields that `Saved`
    turns into a model. A name that is not capitalised raises `AttributeError`.
    """
    if not name[0].isupper():
        raise AttributeError(f"module 'hankelspan.{module}' has no attribute {name!r}")
    return getattr(import_module("hankelspan"), name, SimpleNamespace)


class _Finder:
    """Stand in for the modules that have moved. Python asks this finder last."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Return a spec for a stand-in if `name` is a module that has moved, or else None."""
        package, _, module = name.partition(".")
        if package == "hankelspan" and module.partition(".")[0] in _MOVED:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Return None, so that Python creates an ordinary empty module."""
        return None  # noqa: RET501

    def exec_module(self, module: ModuleType) -> None:
        """Make the stand-in module resolve each attribute to the class that replaced it."""
        vars(module)["__getattr__"] = partial(_moved, module.__name__.partition(".")[2])


def answer_to_old_names() -> None:
    """Install an import hook, so that the module names in pickles of release 0.1 resolve."""
    finder = _Finder()
    sys.meta_path.append(finder)
    finder.exec_module(import_module("hankelspan.options"))  # a module then, a package now
