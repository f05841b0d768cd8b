"""A model's state after a prefix, for decoders and searches that go a symbol at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hankelspan.api.moved import exported
from hankelspan.compiled import Array
from hankelspan.errors import InputError, message_of
from hankelspan.formats.records import as_symbols
from hankelspan.models.learned import Learned


@exported
@dataclass(frozen=True, eq=False)
class PrefixState:
    """A model after a prefix, made by `Model.start`. It never changes, so a search can branch.

    probabilities: Those of the model's `alphabet` and then of the end, as in `predict_proba`.
        After the end they are all 0.
    log_probability: That of the symbols so far, and of the end once it has been stepped over.
    """

    probabilities: NDArray[np.float64] = field(repr=False)
    log_probability: float
    _learned: Learned = field(repr=False)
    _memory: Array | None = field(repr=False)

    def __post_init__(self) -> None:
        """Make `probabilities` read-only."""
        self.probabilities.flags.writeable = False

    @property
    def ended(self) -> bool:
        """Whether the sequence is finished, because `step(None)` has read its end."""
        return self._memory is None

    def step(self, symbol: Any) -> PrefixState:
        """Return the state after one more symbol, in a time that does not grow with the prefix.

        A symbol outside the alphabet is not refused: it gets a small probability, or that of
        "<unk>" if the model has a limited vocabulary.

        symbol: A string or a whole number, or None for the end.
        """
        learned, before = self._learned, self.probabilities
        if self._memory is None:
            raise InputError("The sequence has ended, so nothing can follow.")
        if symbol is None:
            total = self.log_probability + _logarithm(learned, before[-1])
            return PrefixState(np.zeros(len(before)), total, learned, None)
        is_known = isinstance(symbol, str) and learned.knows(symbol)
        code = learned.code_of(symbol if is_known else _as_symbol(symbol))
        probability = before[code - 1] if code < len(before) else _unseen_charge(learned, before)
        memory, after = learned.predictor.step(self._memory, code)
        total = self.log_probability + _logarithm(learned, probability)
        return PrefixState(after, total, learned, memory)


def state_after(learned: Learned, prefix: Sequence[str]) -> PrefixState:
    """Return the state that stepping through `prefix` leads to, in one pass."""
    model, text = learned.predictor, learned.encode([prefix]).text
    probabilities = model.probabilities(text)[:-1]
    if (unseen := text[1:] == model.outcomes).any():
        charges = [_unseen_charge(learned, rows) for rows in model.distributions(text, unseen)]
        probabilities[unseen[:-1]] = np.concatenate(charges)
    memory, row = model.step(model.memory_after(text[:-2]), text[-2])
    return PrefixState(row, float(learned.log_probabilities(probabilities).sum()), learned, memory)


def _unseen_charge(learned: Learned, rows: Array) -> Any:
    """Return the probability to charge an unseen symbol, for each next-symbol distribution in
    `rows`: half that of the least likely symbol, and at most `learned.unseen_probability`."""
    return (rows[..., :-1] / 2).min(axis=-1, initial=learned.unseen_probability)


def _logarithm(learned: Learned, probability: float) -> float:
    """Return a probability's natural logarithm, with `learned.unseen_probability` in place of 0."""
    return math.log(probability or learned.unseen_probability)


def _as_symbol(value: Any) -> str:
    """Return a string or a whole number as a symbol, in the form that sequences are read in."""
    try:
        return as_symbols([value])[0]
    except InputError as error:
        raise InputError(f"Cannot step: {message_of(error)}") from None
