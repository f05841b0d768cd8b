"""The result of `learn`: a predictor, with its alphabet and the record of its search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hankelspan.automata.filtering import RULED_OUT
from hankelspan.compiled import Array
from hankelspan.models.assessment import Assessment
from hankelspan.models.base import Predictor
from hankelspan.models.candidates import Candidate
from hankelspan.models.ngram import ORDERS, Trigrams
from hankelspan.models.timing.model import Timing
from hankelspan.models.unseen import surcharges
from hankelspan.sequences.corpus import Corpus, numbering

IMPORTED = "imported"  # the kind of candidate that stands for another tool's automaton
_UNSEEN_SAMPLE = 10_000  # held-out positions on which an unseen symbol's mean cost is measured


@dataclass(frozen=True)
class Learned:
    """A trained model, as a model file stores it. `chosen` is the winner among `candidates`.

    `sequences`, `symbols` and `longest` describe the training corpus. If it was read with a
    vocabulary, every other symbol is read as the symbol `unknown`, and `pooled` is how many of the
    corpus's distinct symbols were. `trigrams` are the counts for the baselines.
    """

    alphabet: list[str]
    sequences: int
    symbols: int
    longest: int
    statistic: str
    chosen: Candidate
    candidates: list[Candidate]
    singular_values: Array
    trigrams: Trigrams
    predictor: Predictor
    unknown: str | None = None
    pooled: int = 0
    assessment: Assessment | None = None
    timing: Timing | None = None  # if the corpus was a log with times

    def encode(self, sequences: Sequence[Sequence[str]]) -> Corpus:
        """Encode `sequences` as a corpus, with the symbols numbered from 1 by the model's alphabet.

        Any other symbol is read as `unknown` if the model has one, and otherwise gets the unseen
        code.
        """
        corpus = Corpus.from_codes(sequences, self._codes)
        if self.unknown:
            corpus.text[corpus.text > corpus.symbols] = self._codes[self.unknown]
        return corpus

    def code_of(self, symbol: str) -> int:
        """Return the number that `encode` gives to one symbol."""
        other = self._codes[self.unknown] if self.unknown else len(self.alphabet) + 1
        return self._codes.get(symbol, other)

    def knows(self, symbol: str) -> bool:
        """Return whether a symbol is in the alphabet."""
        return symbol in self._codes

    @cached_property
    def _codes(self) -> dict[str, int]:
        """The code of each symbol, from 1 up."""
        return numbering(self.alphabet)

    def with_assessment(self, held: Corpus, baseline: Candidate) -> Learned:
        """Return a copy whose `assessment` has its own and the baseline's bits a symbol on `held`.

        `self.chosen` and `baseline` must already have scores on `held`. Those scores omit unseen
        symbols, so this model's mean cost for them is added to both, to agree with `evaluate`.
        """
        chosen = self.chosen
        unseen = held.text[1:] > held.symbols
        unseen_rate = float(unseen.mean())
        unseen_bits = 0.0
        if unseen_rate:
            first = max(int(unseen.argmax()) - _UNSEEN_SAMPLE // 2, 0)
            text = np.concatenate(
                [[0], held.text[1 + first :][:_UNSEEN_SAMPLE], [0]], dtype=np.int32
            )
            unseen_bits = float(-self.scores(text)[text[1:] > held.symbols].mean() / np.log(2))
        bits, baseline_bits = (
            (1 - unseen_rate) * (c.bits or 0) + unseen_rate * unseen_bits
            for c in (chosen, baseline)
        )
        error = np.hypot(chosen.standard_error, unseen_bits * np.sqrt(unseen_rate / len(unseen)))
        name = f"Kneser-Ney {list(ORDERS)[baseline.max_length - 1]}"
        assessment = Assessment(
            "bits_per_symbol", bits, float(error), baseline_bits, name, len(held)
        )
        return replace(self, assessment=assessment)

    def scores(self, text: Array) -> Array:
        """Return the log-probability of each of `text[1:]`, unseen symbols included."""
        return self.log_probabilities(self.predictor.probabilities(text)) + self.unseen_penalties(
            text
        )

    def log_probabilities(self, probabilities: Array) -> Array:
        """Return the logarithms of `probabilities`, with `unseen_probability` put for each 0."""
        logs: Array = np.log(np.where(probabilities > 0, probabilities, self.unseen_probability))
        return logs

    def unseen_penalties(self, text: Array) -> Array:
        """Return a log penalty (≤ 0) for each of `text[1:]`, which is 0 for a known symbol.

        Added to `log_probabilities`, it keeps an unseen symbol from scoring better than a known one
        in its place. The penalties are computed for twice `unseen_probability`, so an unseen symbol
        ends up with half the probability of its worst substitute, and never ties with it. See
        `models.unseen`.
        """
        penalties = np.zeros(len(text) - 1)
        unseen = text[1:] > len(self.alphabet)
        if unseen.any():
            penalties[unseen] = surcharges(
                self.predictor, self.trigrams.unigram, 2 * self.unseen_probability, text
            )
        return penalties

    @property
    def unseen_probability(self) -> float:
        """An unseen symbol's base probability: half an occurrence in the training corpus."""
        return 0.5 / (self.symbols + self.sequences + 1)

    @property
    def length_limit(self) -> int:
        """The length at which a continuation is cut by default: far above the corpus's longest."""
        return 10 * self.longest + 1000

    @property
    def least_probability(self) -> float:
        """The probability up to which an outcome counts as impossible; 0 unless imported."""
        return RULED_OUT if self.chosen.kind == IMPORTED else 0.0

    @property
    def outcomes(self) -> list[str | None]:
        """The alphabet, and then None for the end."""
        return [*self.alphabet, None]
