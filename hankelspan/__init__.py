"""Spectral learning of weighted automata on an exact, minimal Hankel basis.

The names in `__all__` are the public API. They load on first use, so importing this is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hankelspan.errors import HankelspanError, InputError, RunError
from hankelspan.options import Cluster
from hankelspan.results import Basis, Evaluation
from hankelspan.version import VERSION as __version__

if TYPE_CHECKING:
    from hankelspan.api import basis, learn, resume, train_tagger
    from hankelspan.automata.automaton import Automaton
    from hankelspan.estimators import HankelTagger, SpectralLearner
    from hankelspan.files import load, read_automaton, write_automaton
    from hankelspan.model import Model
    from hankelspan.tagger import Tagger

__all__ = [
    "Automaton",
    "Basis",
    "Cluster",
    "Evaluation",
    "HankelTagger",
    "HankelspanError",
    "InputError",
    "Model",
    "RunError",
    "SpectralLearner",
    "Tagger",
    "__version__",
    "basis",
    "learn",
    "load",
    "read_automaton",
    "resume",
    "train_tagger",
    "write_automaton",
]

_HOMES = {
    "api": ("basis", "learn", "resume", "train_tagger"),
    "automata.automaton": ("Automaton",),
    "estimators": ("HankelTagger", "SpectralLearner"),
    "files": ("load", "read_automaton", "write_automaton"),
    "model": ("Model",),
    "tagger": ("Tagger",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"hankelspan.{module}"), name)
    raise AttributeError(f"module 'hankelspan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
