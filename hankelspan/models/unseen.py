"""What a symbol outside the alphabet costs.

A model passes over such a symbol: a window forgets its context, and an automaton keeps its state.
What follows is then often likelier than after a known symbol that is out of place, so a flat charge
would favour the unseen. Instead known symbols stand in for it, each place takes the least
probability that any of them gives it, and the unseen symbol pays for all the difference. A sum of
minima is at most the least sum, so no stand-in scores worse; and known symbols keep the scores
that the model predicts for them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array
from hankelspan.models.base import Predictor
from hankelspan.sequences.corpus import Corpus

_SHORT = 128  # symbols; a longer sequence gets the brief search
_EXTREMES = 4
_COMBINATIONS = 256
_NEAR = 8  # unseen symbols so close together are replaced in combination
_PLACES = 1 << 19  # scored at a time


class _Search(NamedTuple):
    """How far a symbol is followed, and the largest alphabet of which all symbols stand in."""

    reach: int
    whole_alphabet: int


_FULL, _BRIEF = _Search(_SHORT, 256), _Search(24, 2 * _EXTREMES)


def surcharges(model: Predictor, unigram: Array, flat: float, text: Array) -> Array:
    """For each unseen symbol of `text`, what to add to the logarithm of its `flat` probability.

    Each sequence's search depends on that sequence alone, and those with the same are made at once.
    """
    corpus, places = Corpus(text, model.outcomes), np.flatnonzero(text == model.outcomes)
    rows = np.searchsorted(corpus.bounds, places) - 1
    crowded = (np.diff(places) <= _NEAR) & (np.diff(rows) == 0)
    crowds = np.bincount(rows[1:][crowded], minlength=len(corpus)) + 1
    together = int(np.log(_COMBINATIONS + 0.5) / np.log(max(model.outcomes, 2)))
    digits = np.where(corpus.lengths > _SHORT, 0, np.minimum(crowds, max(together, 1)))
    owed = np.empty(len(places))
    for count in np.unique(digits[rows]):
        own, search = corpus.select(digits == count).text, _FULL if count else _BRIEF
        stand_ins = _stand_ins(unigram, search.whole_alphabet)
        how = min(model.reach, search.reach), stand_ins, max(count, 1)
        owed[digits[rows] == count] = _owed(model, flat, own, *how)
    return owed


def _owed(
    model: Predictor, flat: float, text: Array, reach: int, stand_ins: Array, digits: int
) -> Array:
    text, affected = _surroundings(text, model.outcomes, reach)

    def logs(texts: Array) -> Array:
        found = model.probabilities(np.append(texts[:, :-1], np.int32(0)))
        return np.log(np.where(found > 0, found, flat)).reshape(len(texts), -1)

    own = least = logs(text[None])[0]
    for texts in _substitutions(text, model.outcomes, stand_ins, digits):
        least = np.minimum(least, logs(texts).min(axis=0))
    owed: Array = np.add.reduceat(
        (least - own) * affected[1:], np.flatnonzero(text[1:] == model.outcomes)
    )
    return owed


def _surroundings(text: Array, unseen_code: int, reach: int) -> tuple[Array, Array]:
    """The stretches within `reach` of an unseen symbol, as a text of their own, and which of its
    places hold such a symbol or follow one. An end that was made by cutting follows none."""

    def following(symbols: Array) -> Array:
        places = np.arange(len(symbols))
        last = np.maximum.accumulate(np.where(symbols == unseen_code, places, -1))
        start = np.maximum.accumulate(np.where(symbols == 0, places, 0))
        near: Array = (last > np.append(0, start[:-1])) & (places - last <= reach)
        return near

    affected = following(text)
    near = affected | following(text[::-1])[::-1]
    kept = near | np.roll(near, 1) | np.roll(near, -1)
    kept[[0, -1]] = True
    return np.where(near, text, np.int32(0))[kept], affected[kept]


def _stand_ins(unigram: Array, whole_alphabet: int) -> Array:
    """A rare symbol is the least likely itself, and a common one the surest of what follows."""
    symbols = np.argsort(unigram[:-1], kind="stable") + 1
    if len(symbols) > whole_alphabet:
        symbols = np.append(symbols[:_EXTREMES], symbols[-_EXTREMES:])
    return symbols


def _substitutions(text: Array, unseen_code: int, stand_ins: Array, digits: int) -> Iterator[Array]:
    """Copies of `text`, a row each, in which every unseen symbol is replaced or left.

    Copy n gives a sequence's k-th unseen symbol digit k of n, cyclically. So neighbouring ones meet
    in every combination, up to `digits` of them.
    """
    unseen = text == unseen_code
    counted = np.cumsum(unseen)
    turn = (counted - np.maximum.accumulate(counted * (text == 0)))[unseen] - 1
    choices = np.append(unseen_code, stand_ins)
    numbers, size = np.arange(1, len(choices) ** digits), max(_PLACES // len(text), 1)
    for first in range(0, len(numbers), size):
        some = numbers[first : first + size, None]
        texts = np.tile(text, (len(some), 1))
        texts[:, unseen] = choices[some // len(choices) ** (turn % digits) % len(choices)]
        yield texts
