"""The options of `basis`, `learn` and `tagger train`."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Literal

from hankelspan import limits
from hankelspan.errors import InputError, option
from hankelspan.options.declaration import (
    Flag,
    Options,
    Section,
    declare,
    declare_seed,
    number_or_text,
)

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
BASELINE = {"ngram": "hankelspan.models.ngram:NgramBaseline"}  # which only `auto` returns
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
class BasisOptions(Options):
    """Which Hankel matrix is counted, and how its basis is chosen."""

    statistic: Statistic = declare(
        "substring", "Which strings the matrix counts: whole sequences, or their parts."
    )
    max_length: int | None = declare(
        None,
        "The longest string that is counted. By default learn chooses, and basis takes 5, or any "
        "length with the statistic string.",
        least=1,
        flag=Flag("-T"),
    )
    method: Method = declare(
        "span",
        "span is ROW-SPAN, which is exact; the others are its rivals.",
        section=Section.BASIS,
    )
    reducer: Reducer = declare(
        "exact", "How ROW-REDUCE finds the independent rows.", section=Section.BASIS
    )
    alpha: int = declare(
        1,
        "Reduce only nodes of the prefix tree with at least this many rows.",
        section=Section.BASIS,
        least=0,
    )
    gamma: int | None = declare(
        None,
        "Reduce only nodes of the prefix tree with at most this many rows.",
        section=Section.BASIS,
        least=0,
    )
    doubling: bool = declare(
        False, "Reduce a node only once its rows have doubled.", section=Section.BASIS
    )
    size: int | None = declare(
        None, "A rival method's length or count.", section=Section.BASIS, least=1
    )
    seed: int = declare_seed()

    def __post_init__(self) -> None:
        """Check that `alpha` is at most `gamma`, and that the method takes any `size` given."""
        super().__post_init__()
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

    def with_default_length(self) -> "BasisOptions":
        """Return the options with `max_length` set to `DEFAULT_MAX_LENGTH` if it is None.

        With the statistic "string" it stays None, which means any length.
        """
        if self.max_length or self.statistic == "string":
            return self
        return replace(self, max_length=DEFAULT_MAX_LENGTH)


@dataclass(frozen=True)
class Vocabulary:
    """The symbols that are kept; every other is read as UNKNOWN.

    Of the listed `symbols`, or else of all, they are the `size` most frequent that occur at least
    `min_count` times.
    """

    min_count: int = 0
    size: int | None = None
    symbols: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class VocabularyOptions(Options):
    """A `Vocabulary` as users ask for it."""

    min_count: int | None = declare(
        None, "Read a symbol that occurs fewer times as <unk>, and later any new one.", least=1
    )
    vocabulary: object = declare(
        None,
        "Keep only these symbols: a number of the most frequent, a file of them, or in Python a "
        "list.",
        flag=Flag(metavar="N|PATH", type=str | None, parse=number_or_text),
    )


@dataclass(frozen=True)
class OwnBasisOptions(Options):
    """The basis that `learn` is given, in place of selecting one."""

    basis: object = declare(
        None,
        "Learn an automaton on these prefixes and suffixes: a file as basis writes it, or in "
        "Python a Basis or a pair of lists.",
        section=Section.BASIS,
        flag=Flag(metavar="PATH", type=str | None),
    )


@dataclass(frozen=True)
class LearnOptions(Options):
    """What `learn` fits. `states` is None where users say "auto"."""

    kind: Kind = declare(
        "auto",
        "blend suits text, automaton suits hidden states, and window is the spectral model of "
        "text. auto compares them.",
    )
    states: int | None = declare(
        None,
        "The number of states, or auto to let held-out data choose.",
        least=1,
        most=limits.STATES,
        flag=Flag(metavar="N|auto", type=str, default="auto", parse=number_or_text),
    )
    refine: bool = declare(
        False, "Improve the automaton by Gibbs sampling.", flag=Flag(negatable=True)
    )
    hmm: bool = declare(False, "Refine into a hidden Markov model.")
    vocabulary: Vocabulary | None = None
    frequent: int | None = declare(
        None,
        "How many of the most frequent prefixes and suffixes to factor beside the basis; by "
        "default 2,000 for an automaton, and none for a window.",
        section=Section.BASIS,
        least=0,
        most=1_000_000,
    )

    def __post_init__(self) -> None:
        """Check that `states` is a number or "auto", and that `kind` allows `refine` and `hmm`."""
        if self.states == "auto":  # type: ignore[comparison-overlap]
            object.__setattr__(self, "states", None)
        if isinstance(self.states, str):
            raise InputError(
                f"{option('states')} is {self.states!r}; it must be a whole number, or auto."
            )
        super().__post_init__()
        if (self.refine or self.hmm) and self.kind not in ("auto", "automaton"):
            raise InputError(
                f"{option('refine', True)} and {option('hmm', True)} work on automata; leave "
                f"out {option('kind', self.kind)}."
            )


@dataclass(frozen=True)
class TaggerOptions(Options):
    """How a tagger is trained."""

    method: TaggerMethod = declare(
        "factored",
        "How the tagger is trained. factored falls back to hmm, a counted hidden Markov model, if "
        "that is more accurate on held-out data.",
    )
    tau: float | None = declare(None, "The penalty's weight. By default held-out data chooses.")
    states: int | None = declare(
        None,
        "The rank of a factored tagger, or the states to recover for the others.",
        least=1,
        most=limits.STATES,
    )
    epochs: int | None = declare(
        None,
        "Passes over the data; by default the method's own number.",
        least=1,
        most=limits.STATES,
    )
    order: int = declare(
        3, "For convex and spectral taggers, the length of the k-grams: 2 or 3.", least=2, most=3
    )
    penalty: Penalty | None = declare(None, "For convex taggers, the norm; by default weighted.")
    basis: TableBasis = declare("grams", "For convex taggers, hankel adds the shorter k-grams.")
    seed: int = declare_seed()

    def __post_init__(self) -> None:
        """Check `tau`, choose the default penalty, and refuse options that the method lacks."""
        super().__post_init__()
        if self.tau is not None and not (isinstance(self.tau, Real) and 0 <= self.tau <= 1e9):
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
