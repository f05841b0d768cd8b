"""What a symbol outside the alphabet costs.

A model passes over such a symbol: a window forgets its context, and an automaton keeps its state.
What follows is then often likelier than after a known symbol that is out of place, so a flat charge
would favour the unseen. Instead known symbols stand in for it, each position takes the least
probability that any of them gives it, and the unseen symbol pays for all the difference. A sum of
minima is at most the least sum, so no stand-in scores worse; and known symbols keep the scores that
the model predicts for them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.base import Predictor
from hankelspan.sequences.corpus import Corpus

_MAX_FULL_LENGTH = 128  # symbols; a longer sequence gets the brief search
_EXTREMES = 4  # so many of the rarest, and of the commonest, stand in for a large alphabet
_MAX_COMBINATIONS = 256
_NEAR = 8  # unseen symbols so close together are replaced in combination
_BATCH_POSITIONS = 1 << 19  # scored at a time


class _SearchLimits(NamedTuple):
    """How far a symbol is followed, and the largest alphabet of which all symbols stand in."""

    reach: int
    whole_alphabet: int


_FULL, _BRIEF = _SearchLimits(_MAX_FULL_LENGTH, 256), _SearchLimits(24, 2 * _EXTREMES)


def surcharges(model: Predictor, unigram: Array, flat: float, text: Array) -> Array:
    """Return a log penalty (≤ 0) for each symbol of `text` that is outside the alphabet.

    It is added to the log of the symbol's `flat` probability, so that its sequence scores no better
    than with a known symbol substituted. In a large alphabet, only the rarest and commonest by
    `unigram` are tried. A sequence longer than `_MAX_FULL_LENGTH` gets a briefer search, with fewer
    substitutes and fewer positions after each, so that bound may not hold. The limits depend on
    each sequence alone.
    """
    corpus = Corpus(text, model.outcomes)
    positions = np.flatnonzero(text == model.outcomes)
    sequences = np.searchsorted(corpus.bounds, positions) - 1
    crowded = (np.diff(positions) <= _NEAR) & (np.diff(sequences) == 0)
    crowds = np.bincount(sequences[1:][crowded], minlength=len(corpus)) + 1
    max_digits = int(np.log(_MAX_COMBINATIONS + 0.5) / np.log(max(model.outcomes, 2)))
    digits = np.where(corpus.lengths > _MAX_FULL_LENGTH, 0, np.minimum(crowds, max(max_digits, 1)))
    penalties = np.empty(len(positions))
    for count in np.unique(digits[sequences]):
        limits = _FULL if count else _BRIEF
        group = corpus.select(digits == count).text
        stand_ins = _stand_ins(unigram, limits.whole_alphabet)
        reach = min(model.reach, limits.reach)
        penalties[digits[sequences] == count] = _penalties(
            model, flat, group, reach, stand_ins, max(count, 1)
        )
    return penalties


def _penalties(
    model: Predictor, flat: float, text: Array, reach: int, stand_ins: Array, digits: int
) -> Array:
    """Return each unseen symbol's change in log-probability (≤ 0) under its worst substitutes.

    The substitutes are the known symbols `stand_ins`, and a symbol that is left unseen has the
    probability `flat`. The change is summed over the symbol and up to `reach` positions after it.
    Up to `digits` neighbouring unseen symbols are replaced in every combination.
    """
    text, affected = _surroundings(text, model.outcomes, reach)

    def log_probabilities(texts: Array) -> Array:
        """Return the log-probabilities along each row of `texts`; an unseen symbol gets `flat`."""
        probabilities = model.probabilities(np.append(texts[:, :-1], np.int32(0)))
        return np.log(np.where(probabilities > 0, probabilities, flat)).reshape(len(texts), -1)

    actual = worst = log_probabilities(text[None])[0]
    for texts in _substitutions(text, model.outcomes, stand_ins, digits):
        worst = np.minimum(worst, log_probabilities(texts).min(axis=0))
    penalties: Array = np.add.reduceat(
        (worst - actual) * affected[1:], np.flatnonzero(text[1:] == model.outcomes)
    )
    return penalties


def _surroundings(text: Array, unseen_code: int, reach: int) -> tuple[Array, Array]:
    """Return `text` cut down to the stretches within `reach` of an unseen symbol, and a mask.

    The mask marks, in the shortened text, each unseen symbol and up to `reach` positions after it
    in its sequence. Zeros replace the parts that were cut out, and are not marked.
    """

    def following(symbols: Array) -> Array:
        """Mark the unseen symbols, and what follows one within `reach` in the same sequence."""
        positions = np.arange(len(symbols))
        last = np.maximum.accumulate(np.where(symbols == unseen_code, positions, -1))
        start = np.maximum.accumulate(np.where(symbols == 0, positions, 0))
        near: Array = (last > np.append(0, start[:-1])) & (positions - last <= reach)
        return near

    affected = following(text)
    near = affected | following(text[::-1])[::-1]
    kept = near | np.roll(near, 1) | np.roll(near, -1)
    kept[[0, -1]] = True
    return np.where(near, text, np.int32(0))[kept], affected[kept]


def _stand_ins(unigram: Array, whole_alphabet: int) -> Array:
    """Return the known symbols to try in place of an unseen one.

    They are all symbols, or the rarest and commonest if there are more than `whole_alphabet`. A
    rare symbol is the least likely itself, and a common one is the surest of what follows.
    """
    symbols = np.argsort(unigram[:-1], kind="stable") + 1
    if len(symbols) > whole_alphabet:
        symbols = np.append(symbols[:_EXTREMES], symbols[-_EXTREMES:])
    return symbols


def _substitutions(text: Array, unseen_code: int, stand_ins: Array, digits: int) -> Iterator[Array]:
    """Yield batches of copies of `text`, a row each, with unseen symbols replaced by `stand_ins`.

    In a copy, each `unseen_code` is either kept or replaced. Any `digits` successive ones in a
    sequence get every combination of choices: in copy n, the k-th takes its choice from digit k %
    `digits` of n, written in base len(stand_ins) + 1.
    """
    unseen = text == unseen_code
    counted = np.cumsum(unseen)
    ordinal = (counted - np.maximum.accumulate(counted * (text == 0)))[unseen] - 1
    choices = np.append(unseen_code, stand_ins)
    numbers = np.arange(1, len(choices) ** digits)
    size = max(_BATCH_POSITIONS // len(text), 1)
    for first in range(0, len(numbers), size):
        batch = numbers[first : first + size, None]
        texts = np.tile(text, (len(batch), 1))
        texts[:, unseen] = choices[batch // len(choices) ** (ordinal % digits) % len(choices)]
        yield texts
