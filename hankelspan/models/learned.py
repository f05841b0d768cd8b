"""Everything that `learn` finds out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.assessment import Assessment
from hankelspan.models.base import Predictor
from hankelspan.models.candidates import Candidate
from hankelspan.models.ngram import ORDERS, Trigrams
from hankelspan.models.unseen import surcharges
from hankelspan.sequences.corpus import Corpus

_CHARGED = 10_000  # held-out places in which the mean charge for an unseen symbol is measured


@dataclass(frozen=True)
class Learned:
    """`chosen` is the winner among `candidates`.

    `sequences`, `symbols` and `longest` describe the training corpus. If it was read with a
    vocabulary, every other symbol is read as the one that is `unknown`; `pooled` of the
    corpus's own distinct symbols were.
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

    def encode(self, sequences: Sequence[Sequence[str]]) -> Corpus:
        corpus = Corpus.encode(sequences, self.alphabet)
        if self.unknown:
            corpus.text[corpus.text > corpus.symbols] = self.alphabet.index(self.unknown) + 1
        return corpus

    def with_assessment(self, held: Corpus, baseline: Candidate) -> Learned:
        """Add the chosen model's and the baseline's held-out bits, as `evaluate` would count them.

        Candidates are scored on the known symbols. An unseen one is charged as this model does.
        """
        unseen, chosen = held.text[1:] > held.symbols, self.chosen
        share, charge = float(unseen.mean()), 0.0
        if share:
            first = max(int(unseen.argmax()) - _CHARGED // 2, 0)
            text = np.concatenate([[0], held.text[1 + first :][:_CHARGED], [0]], dtype=np.int32)
            charge = float(-self.scores(text)[text[1:] > held.symbols].mean() / np.log(2))
        model, plain = ((1 - share) * (c.bits or 0) + share * charge for c in (chosen, baseline))
        error = np.hypot(chosen.standard_error, charge * np.sqrt(share / len(unseen)))
        name = f"Kneser-Ney {list(ORDERS)[baseline.max_length - 1]}"
        figures = Assessment("bits_per_symbol", model, float(error), plain, name, len(held))
        return replace(self, assessment=figures)

    def scores(self, text: Array) -> Array:
        """The log-probability of each of `text[1:]`, unseen symbols included."""
        return self.logarithms(self.predictor.probabilities(text)) + self.surcharges(text)

    def logarithms(self, probabilities: Array) -> Array:
        """An unseen symbol, of probability 0, counts as if it had occurred half a time."""
        logs: Array = np.log(np.where(probabilities > 0, probabilities, self._rare))
        return logs

    def surcharges(self, text: Array) -> Array:
        """What each of `text[1:]` pays beyond that: 0 for a known symbol.

        They are reckoned from a whole occurrence, so an unseen symbol ends up with half the
        probability of its worst stand-in, and never ties with it.
        """
        owed, unseen = np.zeros(len(text) - 1), text[1:] > len(self.alphabet)
        if unseen.any():
            owed[unseen] = surcharges(self.predictor, self.trigrams.unigram, 2 * self._rare, text)
        return owed

    @property
    def _rare(self) -> float:
        return 0.5 / (self.symbols + self.sequences + 1)

    @property
    def outcomes(self) -> list[str | None]:
        return [*self.alphabet, None]
