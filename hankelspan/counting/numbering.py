"""Number batch after batch by one alphabet."""

from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np

from hankelspan.counting.corpus import Corpus


class Numbering:
    """Gives what `Corpus.encode` does, at a cost that does not grow with the alphabet."""

    def __init__(self, alphabet: Sequence[str]) -> None:
        self._codes: dict[str | None, int] = {s: code for code, s in enumerate(alphabet, 1)}
        self._codes[None] = 0

    def corpus(self, sequences: Sequence[Sequence[str]]) -> Corpus:
        ended = chain.from_iterable(chain.from_iterable(zip(sequences, repeat((None,)))))
        numbers = map(self._codes.get, chain([None], ended), repeat(len(self._codes)))
        return Corpus(np.fromiter(numbers, np.int32), len(self._codes) - 1)
