"""The task of `distill`: ask the function for one batch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import RunError
from hankelspan.formats.records import excerpt
from hankelspan.sequences.corpus import Corpus
from hankelspan.tasks.work import Work

Function = Callable[[list[list[Any]]], Any]


@dataclass(frozen=True)
class Answers:
    """`alphabet` is the digest of the alphabet that numbers the `sequences`."""

    alphabet: str
    sequences: Corpus
    weights: Array


class BlackBox:
    """The user's function and symbols. They travel to workers, and never into a store."""

    def __init__(self, function: Function, symbols: list[Any]) -> None:
        self.function, self.symbols = function, symbols

    def weigh(self, corpus: Corpus) -> Array:
        try:
            answer = self.function(self._spelled(corpus))
            if hasattr(answer, "__next__"):  # a generator does its work only now
                answer = list(answer)
        except Exception as error:
            lengths = corpus.lengths
            raise RunError(
                f"The function raised {type(error).__name__}: {error}. It was given a list of "
                f"{len(corpus):,} sequences, each a list of {lengths.min()} to {lengths.max()} "
                f"symbols; the shortest was {excerpt(self._spelled(corpus)[lengths.argmin()])}."
            ) from error
        weights = _numbers(answer, len(corpus))
        if len(bad := np.flatnonzero(~np.isfinite(weights))):
            place = bad[corpus.lengths[bad].argmin()]
            sequence = excerpt(self._spelled(corpus)[place])
            advice = " Return weights, not their logarithms." * bool(weights[place] == -np.inf)
            raise RunError(
                f"The function returned {weights[place]} for {sequence}. "
                f"Weights must be finite, and {len(bad):,} of {len(corpus):,} were not.{advice}"
            )
        return weights

    def _spelled(self, corpus: Corpus) -> list[list[Any]]:
        symbols = [self.symbols[code - 1] for code in corpus.text.tolist()]
        bounds = corpus.bounds.tolist()
        return [symbols[start + 1 : end] for start, end in pairwise(bounds)]


def _numbers(answer: Any, count: int) -> Array:
    wanted = f"It must return one real number for each of the {count:,} sequences in its list."
    try:
        found = np.asarray(answer.detach().cpu().double() if hasattr(answer, "detach") else answer)
        if found.dtype.kind not in "biufO" or answer is None:
            raise TypeError
        weights = found.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise RunError(f"The function returned {excerpt(answer)}. {wanted}") from None
    if weights.shape not in ((count,), (count, 1)) and not weights.size == count == 1:
        said = {0: "a single number", 1: f"a list of length {weights.size:,}"}
        what = said.get(weights.ndim, f"an array of shape {weights.shape}")
        raise RunError(f"The function returned {what}. {wanted}")
    return weights.reshape(count)


def ask(work: Work, box: BlackBox, alphabet: str, sequences: Corpus) -> Answers:
    return Answers(alphabet, sequences, box.weigh(sequences))
