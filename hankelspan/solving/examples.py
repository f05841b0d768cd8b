"""Sequences with their labels, and the parts of them that are held out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus


@dataclass(frozen=True)
class Examples:
    """`corpus` is numbered by `alphabet`. A label is a classifier's string, a regressor's number
    or a transducer's list of symbols; a detector's are None.

    The last `validation` examples are those that the user gave to choose settings on.
    """

    corpus: Corpus
    alphabet: list[str]
    labels: list[Any]
    validation: int = 0

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, keep: Array) -> Examples:
        return Examples(self.corpus.select(keep), self.alphabet, list(compress(self.labels, keep)))

    @property
    def validating(self) -> Array:
        """For each example, whether it is of the user's validation data."""
        return np.arange(len(self)) >= len(self) - self.validation

    @property
    def training(self) -> Examples:
        """What a final model is fitted on: all but the user's validation data."""
        return self.select(~self.validating)

    def folds(self, count: int, seed: int, apart: bool = False) -> Array:
        """Each example's fold. Equal sequences share one, unless they are to be drawn `apart`."""
        groups = np.arange(len(self)) if apart else self._groups
        places: Array = np.random.default_rng(seed).permutation(groups.max(initial=0) + 1)
        return places[groups] % count

    @cached_property
    def _groups(self) -> Array:
        text, bounds, first = self.corpus.text, self.corpus.bounds, dict[bytes, int]()
        spelled = (part.tobytes() for part in np.split(text[:-1], bounds[1:-1]))
        return np.array([first.setdefault(each, len(first)) for each in spelled], np.int64)
