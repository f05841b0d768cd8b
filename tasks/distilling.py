"""The task of `distill`: ask the function for one batch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import RunError, message_of
from hankelspan.formats.records import excerpt
from hankelspan.sequences.corpus import Corpus
from hankelspan.tasks.work import Work

Function = Callable[[list[list[Any]]], Any]


@dataclass(frozen=True)
class Answers:
    """The function's `weights` of a batch of `sequences`.

    `alphabet` is the digest of the alphabet that numbers their symbols.
    """

    alphabet: str
    sequences: Corpus
    weights: Array


class BlackBox:
    """The user's function and symbols. They travel to workers, and never into a store."""

    def __init__(self, function: Function, symbols: list[Any]) -> None:
        """Keep the `function` to query, and `symbols`, where symbol a is `symbols[a - 1]`."""
        self.function, self.symbols = function, symbols

    def weigh(self, corpus: Corpus) -> Array:
        """Call the function on the corpus's sequences, and return one finite weight for each.

        Raises a `RunError` that shows an example if the function fails or returns anything else.
        """
        try:
            answer = self.function(self._decode(corpus))
            if hasattr(answer, "__next__"):  # a generator does its work only now
                answer = list(answer)
        except Exception as error:
            lengths = corpus.lengths
            raise RunError(
                f"The function raised {type(error).__name__}: {message_of(error)}. "
                f"It was given a list of {len(corpus):,} sequences, each a list of "
                f"{lengths.min()} to {lengths.max()} symbols; the shortest was "
                f"{excerpt(self._decode(corpus)[lengths.argmin()])}."
            ) from error
        weights = _as_weights(answer, len(corpus))
        if len(bad := np.flatnonzero(~np.isfinite(weights))):
            index = bad[corpus.lengths[bad].argmin()]
            sequence = excerpt(self._decode(corpus)[index])
            advice = " Return weights, not their logarithms." if weights[index] == -np.inf else ""
            raise RunError(
                f"The function returned {weights[index]} for {sequence}. "
                f"Weights must be finite, and {len(bad):,} of {len(corpus):,} were not.{advice}"
            )
        return weights

    def _decode(self, corpus: Corpus) -> list[list[Any]]:
        """Return the corpus's sequences as lists of the user's own symbols."""
        symbols = [self.symbols[code - 1] for code in corpus.text.tolist()]
        bounds = corpus.bounds.tolist()
        return [symbols[start + 1 : end] for start, end in pairwise(bounds)]


def _as_weights(answer: Any, count: int) -> Array:
    """Convert the function's answer, which may be a tensor, to `count` floats, or refuse it."""
    wanted = f"It must return one real number for each of the {count:,} sequences in its list."
    try:
        array = np.asarray(answer.detach().cpu().double() if hasattr(answer, "detach") else answer)
        if array.dtype.kind not in "biufO" or answer is None:
            raise TypeError
        weights = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise RunError(f"The function returned {excerpt(answer)}. {wanted}") from None
    if weights.shape not in ((count,), (count, 1)) and not weights.size == count == 1:
        descriptions = {0: "a single number", 1: f"a list of length {weights.size:,}"}
        what = descriptions.get(weights.ndim, f"an array of shape {weights.shape}")
        raise RunError(f"The function returned {what}. {wanted}")
    return weights.reshape(count)


def query_batch(work: Work, box: BlackBox, alphabet: str, sequences: Corpus) -> Answers:
    """Query the user's function for the weights of one batch of sequences.

    `alphabet` is the digest of the alphabet that numbers their symbols, and is only recorded.
    """
    return Answers(alphabet, sequences, box.weigh(sequences))
