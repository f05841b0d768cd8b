"""What a kind of model has to do. A kind is a subclass of `Predictor`, and a line in `KINDS`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import ClassVar, Self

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

LONGEST = 12  # of the strings that a `CorpusProfile` counts


@dataclass(frozen=True)
class CorpusProfile:
    """What is known of a corpus when designs are proposed.

    `within[n]` estimates its distinct substrings of up to n symbols, for n ≤ LONGEST, and `longest`
    is its longest sequence. `statistic` and `max_length` are what the user asked for. `size` is the
    symbols that were surveyed, and `room` is how large `within[n]` may be if a model is to hold all
    such strings of the whole corpus.
    """

    statistic: str
    max_length: int | None
    within: Array
    longest: int
    size: float = math.inf
    room: float = math.inf


@dataclass(frozen=True)
class Design:
    """A kind of model, and the longest string that it counts, marks included."""

    kind: str
    statistic: str
    max_length: int

    @property
    def model(self) -> type[Spectral]:
        return Spectral.named(self.kind)

    def hankel(self, shifted: bool = False) -> HankelSpec:
        return self.model.hankel(self, shifted)

    def candidate(self, states: int) -> Candidate:
        return Candidate(self.kind, self.max_length, states, self.model.default_smoothing(self))


class Predictor(ABC):
    """Distributions over the *outcomes*: the symbols in order, then the end of the sequence.

    A subclass is a frozen dataclass, whose fields are what a model file stores. A `text` is a
    `Corpus.text`.
    """

    kind: ClassVar[str]  # its key in KINDS

    @staticmethod
    def of_kind(kind: str) -> type[Predictor]:
        found: type[Predictor] = resolve_name((KINDS | BASELINE)[kind])
        return found

    @classmethod
    @abstractmethod
    def propose(cls, survey: CorpusProfile, asked: bool) -> list[int]:
        """The maximum lengths to try, ascending. Unless this kind was `asked` for, maybe none."""

    @property
    @abstractmethod
    def states(self) -> int: ...

    @property
    @abstractmethod
    def outcomes(self) -> int: ...

    @property
    def reach(self) -> int:
        """How many places after it a symbol can sway. A memory without end is followed this far."""
        return 256

    @abstractmethod
    def probabilities(self, text: Array) -> Array:
        """The probability of each of `text[1:]`, given its sequence so far. 0 for an unseen one."""

    @abstractmethod
    def distributions(self, text: Array, wanted: Array) -> Iterator[Array]:
        """Whole distributions, in blocks, at the places of `text[1:]` where `wanted` is true."""

    def likeliest(self, text: Array) -> Array:
        """The outcome of the greatest probability at each place of `text[1:]`."""
        blocks = self.distributions(text, np.ones(len(text) - 1, bool))
        return np.concatenate([rows.argmax(axis=1) for rows in blocks])

    @abstractmethod
    def begin(self, count: int) -> Array:
        """The memory of `count` empty sequences, a row each."""

    @abstractmethod
    def advance(self, memory: Array, symbols: Array) -> tuple[Array, Array]:
        """Feed a symbol, or 0, to each of many sequences; return their memory and distributions."""

    @abstractmethod
    def extend(self, text: Array, uniforms: Array, temperature: float) -> Array:
        """Draw a symbol for each of `uniforms`, by `choose`, after the sequence so far in `text`.
        The last is 0 if the sequence ends."""

    def to_automaton(self, alphabet: Sequence[str]) -> Automaton:
        """The weights of whole strings."""
        raise InputError(
            f"A {self.kind} model knows no whole strings. Learn with {option('kind', 'automaton')}."
        )

    def leading(self, count: int) -> tuple[Array, Array]:
        """Up to `count` states worth drawing, and the (symbols, from, to) weights among them."""
        return np.arange(0), np.zeros((self.outcomes - 1, 0, 0))


class Spectral(Predictor):
    """A kind that is made of the SVD of a block. The pipeline calls the class methods in the order
    in which they stand here."""

    frequent: ClassVar[int] = 0  # strings a side that are factored beside those of the basis

    @staticmethod
    def named(kind: str) -> type[Spectral]:
        found = Predictor.of_kind(kind)
        assert issubclass(found, Spectral)
        return found

    @classmethod
    def hankel(cls, design: Design, shifted: bool = False) -> HankelSpec:
        """The matrix to find a basis of; with `shifted`, the one that holds each H_σ too."""
        return HankelSpec(design.statistic, design.max_length)

    @classmethod
    @abstractmethod
    def state_counts(cls, symbols: int, side: int) -> list[list[int]]:
        """The sizes to try on a basis of `side` strings, ascending, in groups of a task each."""

    @classmethod
    def operator_bytes(cls, symbols: int, states: int) -> int:
        """The memory that building a model takes beyond its factors."""
        return 0

    @classmethod
    def factoring(cls, blocks: SpectralBlocks, seed: int) -> Factoring:
        """How H is to be factored."""
        return Factoring()

    @classmethod
    def default_smoothing(cls, design: Design) -> list[list[float]]:
        """What stands where there is no held-out data to fit it on."""
        return []

    @classmethod
    @abstractmethod
    def build(cls, design: Design, factors: Factors, candidate: Candidate, unigram: Array) -> Self:
        """The model on the first `candidate.states` states of `factors`."""

    @classmethod
    def tune(
        cls, design: Design, factors: Factors, untried: Sequence[Candidate], unigram: Array,
        held: Corpus,
    ) -> list[Candidate]:  # fmt: skip
        """The candidates with their bits on `held`, and with any smoothing fitted there."""
        models = (cls.build(design, factors, candidate, unigram) for candidate in untried)
        return [c.scored(m.probabilities(held.text)) for c, m in zip(untried, models, strict=True)]


@kernel
def choose(row: Array, temperature: float, uniform: float) -> int:
    """The symbol, or 0 for the end, that `uniform` picks from the distribution `row` raised to the
    power 1 / `temperature`. `row` is overwritten."""
    outcome, total = 0, 0.0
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
