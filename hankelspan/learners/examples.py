"""Labelled sequences, and their split into training and held-out parts."""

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
    """The labelled sequences that a learner is trained on, with symbols coded by `alphabet`.

    A label is a string for a classifier, a number for a regressor, a list of symbols for a
    transducer, and None for a detector or a grammar. The last `validation` examples are the user's
    validation data, on which settings are chosen.
    """

    corpus: Corpus
    alphabet: list[str]
    labels: list[Any]
    validation: int = 0

    def __len__(self) -> int:
        """Return the number of examples, including the validation data."""
        return len(self.labels)

    def sequences(self) -> list[list[str]]:
        """Return each sequence as a list of symbols."""
        symbols = np.array(["", *self.alphabet], object)[self.corpus.text].tolist()
        return [symbols[low + 1 : high] for low, high in pairwise(self.corpus.bounds.tolist())]

    def select(self, keep: Array) -> Examples:
        """Return the examples where the mask `keep` is true, all marked as training data."""
        return Examples(self.corpus.select(keep), self.alphabet, list(compress(self.labels, keep)))

    @property
    def validation_mask(self) -> Array:
        """The mask of the user's validation examples."""
        return np.arange(len(self)) >= len(self) - self.validation

    @cached_property
    def training(self) -> Examples:
        """The examples that a final model is fitted on: all but the validation data."""
        return self.select(~self.validation_mask)

    @cached_property
    def groups(self) -> Groups:
        """The groups of copies and overlapping sequences, each of which must stay in one fold."""
        numbers: dict[str, int] = {}
        labels = [numbers.setdefault(repr(label), len(numbers)) for label in self.labels]
        return Groups.of(self.corpus, np.array(labels, np.int64))

    def split(self, fold: int, folds: int, seed: int) -> tuple[Array, Array]:
        """Return masks of the examples to fit on and of those to hold out.

        The validation data is held out if there is any, and otherwise fold `fold` of `folds`.
        """
        if self.validation:
            return ~self.validation_mask, self.validation_mask
        return self.groups.split(fold, folds, seed)

    @property
    def independent_share(self) -> float:
        """The effective sample size of the examples that `split` holds out, over their number."""
        held_out = self.select(self.validation_mask) if self.validation else self
        return held_out.groups.independent_share
