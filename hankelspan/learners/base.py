"""What a solver has to do. A solver is a subclass of `Learner`, and a line in `LEARNERS`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

from hankelspan.automata.automaton import Automaton
from hankelspan.errors import InputError
from hankelspan.learners.examples import Examples
from hankelspan.models.assessment import Assessment
from hankelspan.options.training import LEARNERS, TrainOptions

Result = dict[str, Any]
"""What is said of one sequence: the keys that `apply --json` adds, with plain values."""

Note = Callable[[str], object]


@dataclass(frozen=True)
class Setting:
    """One task of a training. It is given the trials of the earlier settings that it `needs`, by
    their places in the order of planning. `score` is set once it has run."""

    name: str
    values: dict[str, Any] = field(default_factory=dict)
    needs: list[int] = field(default_factory=list)
    score: float | None = None


@dataclass(frozen=True)
class Trial:
    """What a task leaves: a held-out score if it has one, higher being better. A solver's own
    subclass adds what was fitted, in fields with defaults."""

    score: float | None = None


@dataclass(frozen=True)
class Sizes:
    """What the driver knows of the examples, which it never loads."""

    examples: int
    symbols: int
    alphabet: int
    classes: int = 0


class Learner(ABC):
    """A subclass is a frozen dataclass, whose fields are what a model file stores. The pipeline
    calls the class methods in the order in which they stand here."""

    kind: ClassVar[str]  # its key in LEARNERS
    trial: ClassVar[type[Trial]]  # what `attempt` returns
    assessment: Assessment | None

    @staticmethod
    def of_kind(kind: str) -> type[Learner]:
        found: type[Learner] = resolve_name(LEARNERS[kind])
        return found

    @classmethod
    @abstractmethod
    def check(cls, examples: Examples, options: TrainOptions, note: Note) -> None:
        """Refuse examples that nothing can be learnt from, and note what the user should know."""

    @classmethod
    @abstractmethod
    def plan(cls, sizes: Sizes, options: TrainOptions, done: Sequence[Setting]) -> list[Setting]:
        """The next round of tasks, which run side by side. An empty one ends it all."""

    @classmethod
    @abstractmethod
    def attempt(
        cls, examples: Examples, options: TrainOptions, setting: Setting, needs: Sequence[Any],
        report: Note,
    ) -> Trial:  # fmt: skip
        """One task. `report` tells `status` how far it has come."""

    @classmethod
    @abstractmethod
    def assemble(
        cls, examples: Examples, options: TrainOptions, done: Sequence[Setting],
        trials: Sequence[Any],
    ) -> Self:  # fmt: skip
        """The model, from every setting and its trial."""

    @abstractmethod
    def apply(self, sequences: Sequence[Sequence[str]], top: int, note: Note) -> list[Result]:
        """Each sequence's result, whatever else is in the batch. `top` asks for alternatives."""

    @abstractmethod
    def measure(
        self, sequences: Sequence[Sequence[str]], results: Iterable[Result], labels: Sequence[Any]
    ) -> dict[str, Any]:
        """What `evaluate --json` prints."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """What `inspect --json` prints: plain values, the most telling first."""

    @property
    def result_bytes(self) -> int:
        """The memory that `apply` needs for each sequence, however short."""
        return 8000

    def to_automaton(self) -> Automaton:
        raise InputError(f"A {self.kind} is no single automaton, so it has none to export.")
