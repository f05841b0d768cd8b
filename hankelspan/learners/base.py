"""The base class of the learners, and the records that their training passes between tasks.

A learner is a folder with a subclass of `Learner` and a `LearnerJob`, and a line in `jobs.py`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.errors import InputError
from hankelspan.jobs import LEARNERS
from hankelspan.learners.examples import Examples
from hankelspan.models.assessment import Assessment
from hankelspan.options.training import TrainOptions

Result = dict[str, Any]
"""One sequence's result: the keys that `apply --json` adds, with plain values."""

Note = Callable[[str], object]


@dataclass(frozen=True)
class Setting:
    """One task of a training, with its hyperparameter `values`.

    `needs` has the indices, in the order of planning, of the earlier settings whose trials it is
    given. `score` is set once it has run.
    """

    name: str
    values: dict[str, Any] = field(default_factory=dict)
    needs: list[int] = field(default_factory=list)
    score: float | None = None


@dataclass(frozen=True)
class Trial:
    """The result of one setting, with its held-out score if it has one. Higher is better.

    A learner's subclass adds what was fitted, in fields with defaults.
    """

    score: float | None = None


@dataclass(frozen=True)
class Sizes:
    """The sizes of the training data. The driver plans by these, and never loads the examples."""

    examples: int
    symbols: int
    alphabet: int
    classes: int = 0


@dataclass(frozen=True)
class Training:
    """What a model file remembers of its learner's training.

    `sizes` leaves out the validation data. `known` holds the classes, or the output symbols.
    """

    options: TrainOptions
    sizes: Sizes
    alphabet: list[str]
    known: list[str] = field(default_factory=list)
    tried: list[Setting] = field(default_factory=list)


class Learner(ABC):
    """A trained model, with the class methods that train it.

    A subclass is a frozen dataclass, whose fields are what a model file stores. The pipeline calls
    the class methods in the order in which they stand here.
    """

    kind: ClassVar[str]  # the name of its job
    trial: ClassVar[type[Trial]]  # what `attempt` returns
    assessment: Assessment | None

    @staticmethod
    def of_kind(kind: str) -> type[Learner]:
        """Import and return the `Learner` subclass of the job `kind`, such as "classifier"."""
        learner: type[Learner] = resolve_name(LEARNERS[kind].learner)
        return learner

    @classmethod
    @abstractmethod
    def check(cls, examples: Examples, options: TrainOptions, note: Note) -> None:
        """Raise `InputError` if nothing can be learnt from `examples`; pass warnings to `note`."""

    @classmethod
    @abstractmethod
    def plan(cls, sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
        """Return the next hyperparameter settings to fit in parallel, or [] to end the search.

        `done` holds the settings of all earlier rounds, each with its score.
        """

    @classmethod
    @abstractmethod
    def attempt(
        cls,
        examples: Examples,
        options: TrainOptions,
        setting: Setting,
        needs: Sequence[Any],
        report: Note,
    ) -> Trial:
        """Train with one hyperparameter setting, and return the outcome as a trial.

        `needs` has the earlier trials that the setting builds on. `report` shows progress in
        `status`.
        """

    @classmethod
    @abstractmethod
    def assemble(
        cls,
        examples: Examples,
        options: TrainOptions,
        done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:
        """Build the final model from the settings `done` and their results, `trials`."""

    @abstractmethod
    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        """Return the prediction for each sequence, which does not depend on the others.

        `top` is the number of alternatives to list, for learners that have any. Warnings go to
        `note`.
        """

    @abstractmethod
    def measure(
        self, sequences: Sequence[Sequence[str]], results: Iterable[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        """Compare results with the true labels, and return what `evaluate --json` prints."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return what `inspect --json` prints: plain values, the most important first."""

    @property
    def result_bytes(self) -> int:
        """The bytes that `apply` needs for each sequence, however short; by default 8,000."""
        return 8000

    @property
    def uses_times(self) -> bool:
        """Whether results depend on the durations in a log, which must then be unambiguous."""
        return False

    def to_automaton(self) -> Automaton:
        """Return the model as one weighted automaton. By default, raise `InputError`."""
        raise InputError(f"A {self.kind} is no single automaton, so it has none to export.")

    def sample(
        self, count: int, generator: np.random.Generator, longest: int
    ) -> Iterator[tuple[list[str], bool]]:
        """Yield `count` random sequences, each with whether it was cut at `longest` symbols.

        By default this raises `InputError`: only a learner that is a distribution overrides it.
        """
        raise InputError(f"A {self.kind} is no distribution, so it has no sequences to draw.")


class Imported(NamedTuple):
    """A learner from another tool's file, its symbols, and its data's format if the file has it."""

    learner: Learner
    alphabet: list[str]
    format: str | None = None


class LearnerFile(NamedTuple):
    """Another tool's file format for a learner. `write` is also given the format of its data."""

    read: Callable[[Path], Imported]
    write: Callable[[Learner, str | None], str]
