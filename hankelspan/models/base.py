"""The interface of a kind of model. A kind is a `Predictor` subclass, listed in `KINDS`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hankelspan.automata.automaton import Automaton
from hankelspan.compiled import Array, kernel
from hankelspan.errors import InputError, option
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.spectral.blocks import SpectralBlocks
from hankelspan.hankel.spectral.factors import Factoring, Factors
from hankelspan.models.candidates import Candidate
from hankelspan.options.learning import BASELINE, KINDS
from hankelspan.sequences.corpus import Corpus

MAX_PROFILED_LENGTH = 12  # the length of the longest strings that a `CorpusProfile` counts
_NO_DRAWS = np.empty(0)


@dataclass(frozen=True)
class CorpusProfile:
    """What is known of a corpus when designs are proposed.

    `within[n]` estimates its distinct substrings of up to n symbols, for n ≤ `MAX_PROFILED_LENGTH`,
    and `longest` is its longest sequence. `statistic` and `max_length` are what the user asked for.
    `size` is the symbols that were surveyed, and `room` is how large `within[n]` may be if a model
    is to hold all such strings of the whole corpus.
    """

    statistic: str
    max_length: int | None
    within: Array
    longest: int
    size: float = math.inf
    room: float = math.inf


@dataclass(frozen=True)
class Design:
    """A kind of model, its statistic, and the longest string that it counts, marks included."""

    kind: str
    statistic: str
    max_length: int

    @property
    def model(self) -> type[Spectral]:
        """The `Spectral` subclass that implements this design's kind of model."""
        return Spectral.named(self.kind)

    def hankel(self, shifted: bool = False) -> HankelSpec:
        """Return the specification of the Hankel matrix H that this design counts.

        With `shifted`, it also holds each symbol's block H_σ.
        """
        return self.model.hankel(self, shifted)

    def candidate(self, states: int) -> Candidate:
        """Return an unscored `Candidate`: this design's settings for a model of `states` states.

        It has the default smoothing.
        """
        return Candidate(self.kind, self.max_length, states, self.model.default_smoothing(self))


class Walk(NamedTuple):
    """The input and output of `Predictor.walk`, in the form that kernels take.

    `symbols[0]` is given, and `draw_next` draws one more for each of `uniforms`. `row` takes the
    distribution after each symbol in turn, and keeps it only if nothing is drawn.
    """

    symbols: Array
    uniforms: Array
    temperature: float
    row: Array


class Predictor(ABC):
    """A model of the next *outcome*: one of the symbols in order, or last the end of the sequence.

    A subclass is a frozen dataclass, whose fields are what a model file stores. A `text` is a
    `Corpus.text`: symbols count from 1, 0 separates sequences, and `outcomes` stands for an unseen
    symbol. Position t of a text predicts `text[t + 1]`.
    """

    kind: ClassVar[str]  # its key in KINDS

    @staticmethod
    def of_kind(kind: str) -> type[Predictor]:
        """Return the class that is registered under the name `kind`."""
        model_class: type[Predictor] = resolve_name((KINDS | BASELINE)[kind])
        return model_class

    @classmethod
    @abstractmethod
    def propose(cls, survey: CorpusProfile, asked: bool) -> list[int]:
        """Return the values of `max_length` worth trying for this kind of model, ascending.

        That is the length of the longest substrings counted, and `survey` describes the corpus. The
        list may be empty, to skip this kind, unless the user `asked` for it.
        """

    @property
    @abstractmethod
    def states(self) -> int:
        """The model's size: by its kind, a number of states, a rank or a number of contexts."""

    @property
    @abstractmethod
    def outcomes(self) -> int:
        """The number of symbols, plus one for the end."""

    @property
    def reach(self) -> int:
        """How many later predictions a symbol can affect; 256 where the memory has no limit."""
        return 256

    @abstractmethod
    def probabilities(self, text: Array) -> Array:
        """Return the probability of each of `text[1:]` after its prefix; 0 for an unseen symbol."""

    @abstractmethod
    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Yield the next symbol's distribution after each position of `text` in the mask `wanted`.

        They come in blocks of rows, with a column for each symbol and one for the sequence's end.
        """

    def likeliest(self, text: Array) -> Array:
        """Return the index of the likeliest next outcome after each position of `text[:-1]`.

        That is a column of `distributions`: a symbol's code minus 1, or `outcomes` - 1 for the end.
        """
        blocks = self.distributions(text, np.ones(len(text) - 1, bool))
        return np.concatenate([rows.argmax(axis=1) for rows in blocks])

    def state_vectors(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Yield the hidden state after each position of `text` in the mask `wanted`, in row blocks.

        A kind of model without hidden states yields its next-symbol distributions instead.
        """
        return self.distributions(text, wanted)

    @abstractmethod
    def begin(self, count: int) -> Array:
        """Return the initial memory of `count` sequences, a row each.

        A memory is what the model keeps of a prefix, such as a state vector or the last symbols.
        Its size never grows.
        """

    @abstractmethod
    def memory_after(self, text: Array) -> Array:
        """Return the memory, as one row, after reading the prefix `text`, which may be empty."""

    @abstractmethod
    def walk(self, memory: Array, walk: Walk) -> None:
        """Sample a continuation of one sequence into `walk.symbols`, in a compiled loop.

        `memory`, the model's state after the prefix, is updated in place. The model reads
        `walk.symbols[0]`, which may be unseen or the 0 that stands for the start. Then it draws and
        reads a symbol for each random number in `walk.uniforms`, until the sequence ends.
        """

    @abstractmethod
    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        """Feed a symbol to each of many sequences; return their memory and next distributions.

        No symbol may be unseen. `memory` may be overwritten.
        """

    def step(self, memory: Array, symbol: int) -> tuple[Array, Array]:
        """Feed a symbol to one sequence; return an updated copy of `memory`, and the distribution.

        The first call feeds 0, which stands for the start.
        """
        memory = memory.copy()
        walk = Walk(np.array([symbol], np.int32), _NO_DRAWS, 1.0, np.empty(self.outcomes))
        self.walk(memory, walk)
        return memory, walk.row

    def extend(self, text: Array, uniforms: Array, temperature: float) -> Array:
        """Continue the unfinished sequence `text`, drawing a symbol for each of `uniforms`.

        Returns the new symbols. If the sequence ends, they stop with a 0.
        """
        symbols = np.full(len(uniforms) + 1, -1, np.int32)
        symbols[0] = text[-1]
        walk = Walk(symbols, uniforms, temperature, np.empty(self.outcomes))
        self.walk(self.memory_after(text[:-1]), walk)
        return symbols[symbols >= 0][1:]

    def to_automaton(self, alphabet: Sequence[str]) -> Automaton:
        """Return the automaton of the weights of whole strings, over the symbols `alphabet`.

        By default this raises `InputError`; the kinds that have such an automaton override it.
        """
        raise InputError(
            f"This {self.kind} model has no automaton of whole strings. "
            f"Learn one with {option('kind', 'automaton')}."
        )

    def leading(self, count: int) -> tuple[Array, Array]:
        """Return the indices of up to `count` main states, and their transition weights, to plot.

        The weights have the shape (symbols, from, to). By default both arrays are empty.
        """
        return np.arange(0), np.zeros((self.outcomes - 1, 0, 0))


class Spectral(Predictor):
    """A kind of model that is built from the SVD of a Hankel block.

    The pipeline calls the class methods in the order in which they stand here.
    """

    frequent: ClassVar[int] = 0  # frequent prefixes, and suffixes, added to the basis

    @staticmethod
    def named(kind: str) -> type[Spectral]:
        """Return the class that is registered under the name `kind`, which must be spectral."""
        model_class = Predictor.of_kind(kind)
        assert issubclass(model_class, Spectral)
        return model_class

    @classmethod
    def hankel(cls, design: Design, shifted: bool = False) -> HankelSpec:
        """Specify the Hankel matrix H to select a basis from.

        With `shifted`, specify the one that also holds each symbol's block H_σ. By default the two
        are the same: all strings up to the design's `max_length`.
        """
        return HankelSpec(design.statistic, design.max_length)

    @classmethod
    @abstractmethod
    def state_counts(cls, symbols: int, side: int) -> list[list[int]]:
        """Return the numbers of states to try, ascending, in lists that one task each will score.

        `side` is the number of prefixes or suffixes in the basis, and `symbols` the alphabet's
        size.
        """

    @classmethod
    def operator_bytes(cls, symbols: int, states: int) -> int:
        """Return the bytes needed to build a model of `states` states over `symbols` symbols.

        The SVD factors that it is built from are not counted. By default it is 0.
        """
        return 0

    @classmethod
    def factoring(cls, blocks: SpectralBlocks, seed: int) -> Factoring:
        """Return the settings of the Hankel block's SVD: power of counts, scaling and dtype.

        By default they are those of `Factoring()`, whatever the `blocks`.
        """
        return Factoring()

    @classmethod
    def default_smoothing(cls, design: Design) -> list[list[float]]:
        """Return the smoothing parameters to use if there is no held-out data to fit them on.

        They become `Candidate.smoothing`. By default the list is empty.
        """
        return []

    @classmethod
    @abstractmethod
    def build(cls, design: Design, factors: Factors, candidate: Candidate, unigram: Array) -> Self:
        """Build a model from the first `candidate.states` components of the Hankel SVD `factors`.

        `design` says how the matrix was counted, and `unigram` has the symbols' overall
        frequencies.
        """

    @classmethod
    def tune(
        cls,
        design: Design,
        factors: Factors,
        untried: Sequence[Candidate],
        unigram: Array,
        held: Corpus,
    ) -> list[Candidate]:
        """Build each `untried` candidate from `factors`, and return them all scored on `held`.

        By default their smoothing is left as it is; a kind may also fit it on that held-out corpus.
        """
        models = (cls.build(design, factors, candidate, unigram) for candidate in untried)
        return [c.scored(m.probabilities(held.text)) for c, m in zip(untried, models, strict=True)]


@kernel
def choose(row: Array, temperature: float, uniform: float) -> int:
    """Draw a symbol, or 0 for the end, from the distribution `row`, which is overwritten.

    `uniform` is a random number in [0, 1). The probabilities are raised to the power 1 /
    `temperature`, and a temperature of 0 takes the likeliest outcome.
    """
    outcome = 0
    total = 0.0
    for other in range(len(row)):
        outcome = other if row[other] > row[outcome] else outcome
    if temperature:
        top = row[outcome]
        for other in range(len(row)):
            total += row[other] if temperature == 1 else (row[other] / top) ** (1 / temperature)
            row[other] = total
        outcome = 0
        while outcome < len(row) - 1 and row[outcome] <= uniform * total:
            outcome += 1
    return (outcome + 1) % len(row)


@kernel
def draw_next(walk: Walk, position: int) -> bool:
    """Sample the symbol after `position` from `walk.row`, and store it in `walk.symbols`.

    Returns False if the sequence has ended, or if no random number was left to draw with.
    """
    if position == len(walk.uniforms):
        return False
    symbol = choose(walk.row, walk.temperature, walk.uniforms[position])
    walk.symbols[position + 1] = symbol
    return symbol > 0


@kernel
def push_symbol(history: Array, symbol: int) -> None:
    """Drop the oldest symbol of `history` and append `symbol`, in place."""
    for i in range(len(history) - 1):
        history[i] = history[i + 1]
    history[-1] = symbol


def last_symbols(text: Array, count: int) -> Array:
    """Return the last `count` symbols of `text`, with zeros before them if it is shorter."""
    return np.append(np.zeros(count, np.int32), text[-count:])[-count:].astype(np.int32)
