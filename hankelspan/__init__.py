"""Spectral learning of weighted automata, and exact, minimal bases of Hankel matrices.

The names in `__all__` are the public API. They load on first use, so importing this is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hankelspan.api import moved as _moved
from hankelspan.errors import HankelspanError, InputError, RunError
from hankelspan.options.cluster import Cluster
from hankelspan.pipeline.results import Basis
from hankelspan.version import VERSION as __version__

if TYPE_CHECKING:
    from hankelspan.api.comparison import Comparison, compare
    from hankelspan.api.distilling import Distilled, distill
    from hankelspan.api.estimators import HankelTagger, SpectralLearner
    from hankelspan.api.evaluation import Evaluation
    from hankelspan.api.files import load, read_automaton, write_automaton
    from hankelspan.api.model import Model
    from hankelspan.api.runs import add, basis, learn, resume, train_tagger
    from hankelspan.api.solver_estimators import (
        HankelRegressor,
        HankelTransducer,
        SpectralClassifier,
        SpectralDetector,
    )
    from hankelspan.api.solvers import Classifier, Detector, Regressor, Transducer
    from hankelspan.api.tagger import Tagger
    from hankelspan.api.training import (
        train_classifier,
        train_detector,
        train_regressor,
        train_transducer,
    )
    from hankelspan.automata.automaton import Automaton

__all__ = [
    "Automaton",
    "Basis",
    "Classifier",
    "Cluster",
    "Comparison",
    "Detector",
    "Distilled",
    "Evaluation",
    "HankelRegressor",
    "HankelTagger",
    "HankelTransducer",
    "HankelspanError",
    "InputError",
    "Model",
    "Regressor",
    "RunError",
    "SpectralClassifier",
    "SpectralDetector",
    "SpectralLearner",
    "Tagger",
    "Transducer",
    "__version__",
    "add",
    "basis",
    "compare",
    "distill",
    "learn",
    "load",
    "read_automaton",
    "resume",
    "train_classifier",
    "train_detector",
    "train_regressor",
    "train_tagger",
    "train_transducer",
    "write_automaton",
]

_HOMES = {
    "api.runs": ("add", "basis", "learn", "resume", "train_tagger"),
    "automata.automaton": ("Automaton",),
    "api.comparison": ("Comparison", "compare"),
    "api.distilling": ("Distilled", "distill"),
    "api.estimators": ("HankelTagger", "SpectralLearner"),
    "api.evaluation": ("Evaluation",),
    "api.files": ("load", "read_automaton", "write_automaton"),
    "api.model": ("Model",),
    "api.solver_estimators": (
        "HankelRegressor",
        "HankelTransducer",
        "SpectralClassifier",
        "SpectralDetector",
    ),
    "api.solvers": ("Classifier", "Detector", "Regressor", "Transducer"),
    "api.training": ("train_classifier", "train_detector", "train_regressor", "train_transducer"),
    "api.tagger": ("Tagger",),
}

for _class in (Basis, Cluster, HankelspanError, InputError, RunError):
    _moved.exported(_class)
_moved.answer_to_old_names()


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            found = globals()[name] = getattr(import_module(f"hankelspan.{module}"), name)
            return _moved.exported(found) if isinstance(found, type) else found
    raise AttributeError(f"module 'hankelspan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
