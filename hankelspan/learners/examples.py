"""Sequences with their labels, and the parts of them that are held out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

import numpy as np

from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.splitter import Groups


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

    def sequences(self) -> list[list[str]]:
        symbols = np.array(["", *self.alphabet], object)[self.corpus.text].tolist()
        return [symbols[low + 1 : high] for low, high in pairwise(self.corpus.bounds.tolist())]

    def select(self, keep: Array) -> Examples:
        return Examples(self.corpus.select(keep), self.alphabet, list(compress(self.labels, keep)))

    @property
    def validating(self) -> Array:
        """For each example, whether it is of the user's validation data."""
        return np.arange(len(self)) >= len(self) - self.validation

    @cached_property
    def training(self) -> Examples:
        """What a final model is fitted on: all but the user's validation data."""
        return self.select(~self.validating)

    @cached_property
    def groups(self) -> Groups:
        numbers: dict[str, int] = {}
        labels = [numbers.setdefault(repr(label), len(numbers)) for label in self.labels]
        return Groups.of(self.corpus, np.array(labels, np.int64))

    def split(self, fold: int, folds: int, seed: int) -> tuple[Array, Array]:
        """Masks of the examples to fit on and to hold out: the user's validation data if there is
        any, and otherwise that fold."""
        if self.validation:
            return ~self.validating, self.validating
        return self.groups.split(fold, folds, seed)

    @property
    def independent_share(self) -> float:
        """Of the examples that `split` holds out."""
        return (self.select(self.validating) if self.validation else self).groups.independent_share
