"""What runs return, and the observer that follows their progress."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hankelspan.storage.modelfile import SavedModel
    from hankelspan.storage.store import StoredMatrix

SHOWN = 40  # symbols of the first sequence


@dataclass
class Stage:
    """Counts of a stage's tasks. `seconds` is the time that the driver waited for them."""

    name: str
    planned: int = 0
    run: int = 0
    reused: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class CorpusSummary:
    """What was read.

    `columns` names the column of each role in a table, and `skipped` its rows that are no data.
    `first` has the start of the first sequence, as it was read.
    """

    files: int
    format: str
    encoding: str
    sequences: int
    symbols: int
    alphabet: int
    blank_lines: int = 0
    padded_lines: int = 0
    columns: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    first: list[str] = field(default_factory=list)
    first_label: Any = None


@dataclass(frozen=True)
class RunSummary:
    """What a run read, the tasks of each stage, and its notes."""

    corpus: CorpusSummary
    stages: list[Stage]
    notes: list[str]

    @property
    def tasks_run(self) -> int:
        """The number of tasks that were computed, over all stages."""
        return sum(stage.run for stage in self.stages)

    @property
    def tasks_reused(self) -> int:
        """The number of tasks whose checkpoint was found in the store, over all stages."""
        return sum(stage.reused for stage in self.stages)


@dataclass(frozen=True)
class BasisSummary:
    """The sizes of a basis. `rows`, `columns`, `nonzeros` and `rank` are the complete matrix's.

    `factored` is the shape of the block that a spectral model was made of.
    """

    statistic: str
    max_length: int | None
    rows: int
    columns: int
    nonzeros: int
    prefixes: int
    suffixes: int
    rank: int | None
    block_rank: int | None
    evidence: str | None
    factored: list[int] | None = None

    @property
    def minimal(self) -> bool:
        """Whether the basis's Hankel block is square, non-singular and of the same rank as H.

        It is False if either rank is unknown.
        """
        return self.prefixes == self.suffixes == self.rank == self.block_rank


@dataclass(frozen=True)
class Basis:
    """Prefixes and suffixes as tuples of symbols, with the matrix that they were chosen from.

    prefixes: The strings of the chosen rows.
    suffixes: The strings of the chosen columns.
    rows: The number of rows of the complete matrix.
    columns: Its number of columns.
    nonzeros: Its number of entries that are not zero.
    rank: Its rank, or None where that is unknown.
    block_rank: The rank of the chosen block, or None.
    minimal: Whether the block has the complete matrix's rank, and no row or column to spare.
    tasks_run: Tasks that were computed.
    tasks_reused: Tasks whose checkpoint was found in the store.
    evidence: The weakest evidence that `rank` rests on: "proved", "two primes", "randomised",
        or "floating point", which makes it an estimate.
    """

    prefixes: list[tuple[str, ...]] = field(repr=False)
    suffixes: list[tuple[str, ...]] = field(repr=False)
    rows: int
    columns: int
    nonzeros: int
    rank: int | None
    block_rank: int | None
    minimal: bool
    tasks_run: int
    tasks_reused: int
    evidence: str | None = None


@dataclass(frozen=True)
class Outcome:
    """A finished job. `spelled` is the public result of a `basis`; `matrix` is what was counted,
    if that is the whole result."""

    run: RunSummary
    basis: BasisSummary | None
    output: str | None = None
    spelled: Basis | None = None
    model: SavedModel | None = None
    matrix: StoredMatrix | None = None


class Observer:
    """Is told of a run's progress. This base class ignores it."""

    def started(self, store: str, cluster: str) -> None:
        """Called once workers are requested, with the store's path and a line on the cluster."""

    def stage(self, stage: Stage) -> None:
        """Called when a stage has gained tasks, or finished one."""

    def note(self, message: str) -> None:
        """Called with something that the user should know."""

    def graph(self, tasks: dict[str, tuple[float, list[str]]]) -> None:
        """Called after each Dask graph has run.

        `tasks` maps each task's name to (its seconds, its dependencies' names), dependencies first.
        """
