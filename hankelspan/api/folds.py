"""Predictions that `cross_val_predict` can join. It calls `numpy.concatenate` on those of its
folds, which by NumPy's `__array_function__` protocol lets these types answer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hankelspan.formats.shards import sorted_alphabet


class Probabilities(np.ndarray[Any, Any]):
    """A column for each of `alphabet`, then the end. Folds have seen different alphabets, so their
    rows are joined under the union, with 0 where a fold never saw the symbol."""

    alphabet: list[str] | None = None  # of an array that is made from this one, unknown

    @classmethod
    def of(cls, rows: Any, alphabet: list[str] | None) -> Probabilities:
        made: Probabilities = np.asarray(rows).view(cls)
        made.alphabet = alphabet
        return made

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if not (folds := _folds(function, args, kwargs, Probabilities)) or any(
            fold.alphabet is None for fold in folds
        ):
            return super().__array_function__(function, types, args, kwargs)
        union = sorted_alphabet(symbol for fold in folds for symbol in fold.alphabet)
        places = {symbol: place for place, symbol in enumerate(union)}
        joined, first = np.zeros((sum(map(len, folds)), len(union) + 1)), 0
        for fold in folds:
            joined[first : first + len(fold), [*map(places.__getitem__, fold.alphabet), -1]] = fold
            first += len(fold)
        return joined

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False, /) -> Any:
        return array[()] if scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any, /) -> Any:
        return Probabilities.of, (np.asarray(self), self.alphabet)


class _Agreeing(int):
    def __ne__(self, other: object) -> bool:
        return False


class Outcomes(np.ndarray[Any, Any]):
    """The `classes_` of a learner that was given numbered labels, which it ignores.

    `cross_val_predict` numbers its y, and where `classes_.shape[0] != ` the count of those labels,
    it moves each column to the label that `classes_` names. These columns belong to no label, and
    to deny that inequality is the only way to have them left where they are.
    """

    @property  # type: ignore[misc]
    def shape(self) -> Any:
        return tuple(map(_Agreeing, super().shape))

    def __reduce_ex__(self, protocol: Any, /) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


class Tags(list[list[Any]]):
    """A list of tags for each sequence. Where lengths differ, folds join as an array of lists."""

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        rows = [row for fold in _folds(function, args, kwargs, Tags) for row in fold]
        if len(set(map(len, rows))) > 1:
            return np.fromiter(rows, object)
        return function.__wrapped__(*args, **kwargs)


def _folds(function: Any, args: Any, kwargs: Any, kind: type) -> Sequence[Any]:
    by_rows = function is np.concatenate and len(args) == 1 and kwargs in ({}, {"axis": 0})
    return args[0] if by_rows and all(isinstance(fold, kind) for fold in args[0]) else []
