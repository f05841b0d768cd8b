"""What a kind of model has to do. A kind is a subclass of `Predictor`, and a line in `KINDS`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import ClassVar, Self

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus
from hankelspan.counting.statistic import Hankel
from hankelspan.errors import InputError
from hankelspan.models.automaton import Automaton
from hankelspan.options.learning import KINDS
from hankelspan.spectral.blocks import Blocks
from hankelspan.spectral.factors import Factoring, Factors

LONGEST = 12  # of the strings that a `Survey` counts


@dataclass(frozen=True)
class Survey:
    """What is known of a corpus when designs are proposed.

    `within[n]` estimates its distinct substrings of up to n symbols, for n ≤ LONGEST, and `longest`
    is its longest sequence. `statistic` and `max_length` are what the user asked for.
    """

    statistic: str
    max_length: int | None
    within: Array
    longest: int


@dataclass(frozen=True)
class Design:
    """A kind of model, and the longest string that it counts, marks included."""

    kind: str
    statistic: str
    max_length: int

    @property
    def model(self) -> type[Predictor]:
        return Predictor.of_kind(self.kind)

    def hankel(self, shifted: bool = False) -> Hankel:
        return self.model.hankel(self, shifted)

    def candidate(self, states: int) -> Candidate:
        return Candidate(self.kind, self.max_length, states, self.model.default_smoothing(self))


@dataclass(frozen=True)
class Candidate:
    """Settings, and their bits per held-out symbol. The kind gives `smoothing` its meaning."""

    kind: str
    max_length: int
    states: int
    smoothing: list[list[float]]
    bits: float | None = None


class Predictor(ABC):
    """Distributions over the *outcomes*: the symbols in order, then the end of the sequence.

    A subclass is a frozen dataclass, whose fields are what a model file stores. The pipeline calls
    the class methods in the order in which they stand here. A `text` is a `Corpus.text`.
    """

    kind: ClassVar[str]  # its key in KINDS
    frequent: ClassVar[int] = 0  # strings a side that are factored beside those of the basis

    @staticmethod
    def of_kind(kind: str) -> type[Predictor]:
        found: type[Predictor] = resolve_name(KINDS[kind])
        return found

    @classmethod
    @abstractmethod
    def propose(cls, survey: Survey, asked: bool) -> list[int]:
        """The maximum lengths to try, ascending. Unless this kind was `asked` for, maybe none."""

    @classmethod
    def hankel(cls, design: Design, shifted: bool = False) -> Hankel:
        """The matrix to find a basis of; with `shifted`, the one that holds each H_σ too."""
        return Hankel(design.statistic, design.max_length)

    @classmethod
    @abstractmethod
    def state_counts(cls, symbols: int, side: int) -> list[list[int]]:
        """The sizes to try on a basis of `side` strings, ascending, in groups of a task each."""

    @classmethod
    def operator_bytes(cls, symbols: int, states: int) -> int:
        """The memory that building a model takes beyond its factors."""
        return 0

    @classmethod
    def factoring(cls, blocks: Blocks, seed: int) -> Factoring:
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
        scores = (bits(model.probabilities(held.text)) for model in models)
        return [replace(c, bits=score) for c, score in zip(untried, scores, strict=True)]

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

    def to_automaton(self, alphabet: Sequence[str]) -> Automaton:
        """The weights of whole strings."""
        raise InputError(
            f"A {self.kind} model knows no whole strings. Learn with --kind automaton."
        )

    def leading(self, count: int) -> tuple[Array, Array]:
        """Up to `count` states worth drawing, and the (symbols, from, to) weights among them."""
        return np.arange(0), np.zeros((self.outcomes - 1, 0, 0))


def bits(probabilities: Array) -> float:
    """Per symbol, over the symbols that are in the alphabet."""
    seen = probabilities[probabilities > 0]
    return float(-np.log2(seen).sum() / max(len(seen), 1))


def best(candidates: Sequence[Candidate]) -> Candidate:
    """The fewest bits; rounding keeps the choice the same on every machine."""
    return min(candidates, key=lambda c: (round(c.bits or 0, 7), c.states, c.max_length))
