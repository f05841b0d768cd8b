"""What is counted, how its basis is chosen, and what is learned from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Literal

from hankelspan import limits
from hankelspan.errors import InputError, option
from hankelspan.options.checks import check_choices, check_whole

Statistic = Literal["string", "prefix", "suffix", "substring"]
Method = Literal["span", "all", "length", "frequent", "random-cuts", "matching", "qr"]
TaggerMethod = Literal["factored", "convex", "spectral", "hmm"]
Penalty = Literal["weighted", "nuclear", "l2"]
TableBasis = Literal["grams", "hankel"]

DEFAULT_MAX_LENGTH = 5
UNKNOWN = "<unk>"

# Each line names what implements it, which is imported only once it is used.
KINDS = {
    "blend": "hankelspan.models.blend.model:Blend",
    "window": "hankelspan.models.window:Window",
    "automaton": "hankelspan.models.automaton:AutomatonModel",
}
BASELINE = {"ngram": "hankelspan.models.ngram:Baseline"}  # which only `auto` returns
REDUCERS = {
    "exact": "hankelspan.linalg.exact:REDUCER",
    "qr": "hankelspan.linalg.qr:REDUCER",
    "gauss": "hankelspan.linalg.gauss:REDUCER",
    "random": "hankelspan.linalg.compression:REDUCER",
}
if TYPE_CHECKING:
    Kind = str
    Reducer = str
else:
    Kind, Reducer = Literal[("auto", *KINDS)], Literal[tuple(REDUCERS)]


@dataclass(frozen=True)
class BasisOptions:
    statistic: Statistic = "substring"
    max_length: int | None = None
    method: Method = "span"
    reducer: Reducer = "exact"
    alpha: int = 1
    gamma: int | None = None
    doubling: bool = False
    size: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_choices(self, statistic=Statistic, method=Method, reducer=Reducer)
        check_whole(self, 1, "max_length", "size")
        check_whole(self, 0, "alpha", "gamma")
        check_whole(self, 0, "seed", most=2**32 - 1)
        if self.gamma is not None and self.alpha > self.gamma:
            raise InputError(
                f"{option('alpha', self.alpha)} is above {option('gamma', self.gamma)}, so no "
                "row count lies "
                f"between them. Lower {option('alpha')} or raise {option('gamma')}."
            )
        if self.size is not None and self.method not in ("length", "frequent", "random-cuts"):
            raise InputError(
                f"{option('size')} applies to {option('method', 'length')}, frequent and "
                "random-cuts only."
            )


@dataclass(frozen=True)
class Vocabulary:
    """The symbols that are kept: of those listed, or else of all, the `size` most frequent that
    occur `min_count` times. Every other is read as UNKNOWN."""

    min_count: int = 0
    size: int | None = None
    symbols: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LearnOptions:
    """`states` is None where held-out data is to choose, and `frequent` where the kind is."""

    kind: Kind = "auto"
    states: int | None = None
    refine: bool = False
    hmm: bool = False
    vocabulary: Vocabulary | None = None
    frequent: int | None = None

    def __post_init__(self) -> None:
        check_choices(self, kind=Kind)
        check_whole(self, 1, "states", most=limits.STATES)
        check_whole(self, 0, "frequent", most=1_000_000)
        if (self.refine or self.hmm) and self.kind not in ("auto", "automaton"):
            raise InputError(
                f"{option('refine', True)} and {option('hmm', True)} work on automata; leave "
                f"out {option('kind', self.kind)}."
            )


@dataclass(frozen=True)
class TaggerOptions:
    """A setting that is None is chosen on held-out data, or has a default for the method."""

    method: TaggerMethod = "factored"
    tau: float | None = None
    states: int | None = None
    epochs: int | None = None
    order: int = 3
    penalty: Penalty | None = None
    basis: TableBasis = "grams"
    seed: int = 0

    def __post_init__(self) -> None:
        check_choices(self, method=TaggerMethod, penalty=Penalty, basis=TableBasis)
        check_whole(self, 1, "states", "epochs", most=limits.STATES)
        check_whole(self, 2, "order", most=3)
        check_whole(self, 0, "seed", most=2**32 - 1)
        if self.tau is not None and not (isinstance(self.tau, Real) and 0 <= self.tau < 1e9):
            raise InputError(f"{option('tau')} is {self.tau!r}; it must be a number from 0 to 10⁹.")
        if self.penalty is None:
            weighted = (self.method, self.basis) == ("convex", "grams")
            object.__setattr__(self, "penalty", "weighted" if weighted else "nuclear")
        if self.method != "convex" and (self.penalty, self.basis) != ("nuclear", "grams"):
            raise InputError(
                f"{option('penalty')} and {option('basis')} apply to "
                f"{option('method', 'convex')} only."
            )
        if (self.penalty, self.basis) == ("weighted", "hankel"):
            raise InputError(
                f"{option('basis', 'hankel')} takes {option('penalty', 'nuclear')} or l2."
            )
        if self.method in ("factored", "hmm") and self.order != 3:
            raise InputError(
                f"{option('order')} applies to {option('method', 'convex')} and spectral only."
            )
        if self.method in ("spectral", "hmm") and (self.tau, self.epochs) != (None, None):
            raise InputError(
                f"{option('method', self.method)} has no {option('tau')} and no {option('epochs')}."
            )
        if self.method == "hmm" and self.states:
            raise InputError(
                f"{option('method', 'hmm')} has a state for each tag; leave out {option('states')}."
            )
