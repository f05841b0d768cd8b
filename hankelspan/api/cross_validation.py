"""Types of predictions that scikit-learn's `cross_val_predict` can join.

It calls `numpy.concatenate` on the predictions of its folds, and these types take over that call
through NumPy's `__array_function__` protocol.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hankelspan.sequences.shards import sorted_alphabet


class Probabilities(np.ndarray[Any, Any]):
    """A column for each of `alphabet`, then the end. Folds have seen different alphabets, so their
    rows are joined under the union, with 0 where a fold never saw the symbol."""

    alphabet: list[str] | None = None  # unknown for an array derived from this one

    @classmethod
    def of(cls, rows: Any, alphabet: list[str] | None) -> Probabilities:
        """View `rows` as probabilities, with a column for each of `alphabet` and then the end."""
        array: Probabilities = np.asarray(rows).view(cls)
        array.alphabet = alphabet
        return array

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """Make `np.concatenate` align the folds' columns by symbol; leave other calls to NumPy."""
        if not (folds := _joined_folds(function, args, kwargs, Probabilities)) or any(
            fold.alphabet is None for fold in folds
        ):
            return super().__array_function__(function, types, args, kwargs)
        union = sorted_alphabet(symbol for fold in folds for symbol in fold.alphabet)
        columns = {symbol: column for column, symbol in enumerate(union)}
        joined, first = np.zeros((sum(map(len, folds)), len(union) + 1)), 0
        for fold in folds:
            joined[first : first + len(fold), [*map(columns.__getitem__, fold.alphabet), -1]] = fold
            first += len(fold)
        return joined

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False, /) -> Any:
        """Make ufuncs return plain arrays or scalars, which carry no alphabet."""
        return array[()] if scalar else np.asarray(array)

    def __repr__(self) -> str:
        """Return the repr of the plain NumPy array, without the alphabet."""
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any, /) -> Any:
        """Pickle the alphabet along with the array."""
        return Probabilities.of, (np.asarray(self), self.alphabet)


class TagLists(list[list[Any]]):
    """A list of tags for each sequence. Where lengths differ, folds join as an array of lists."""

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """Make `np.concatenate` join ragged folds as an array of lists; leave the rest to NumPy."""
        rows = [row for fold in _joined_folds(function, args, kwargs, TagLists) for row in fold]
        if len(set(map(len, rows))) > 1:
            return np.fromiter(rows, object)
        return function.__wrapped__(*args, **kwargs)


def _joined_folds(function: Any, args: Any, kwargs: Any, kind: type) -> Sequence[Any]:
    """Return the arrays to be joined, if the intercepted NumPy call concatenates instances of
    `kind` along axis 0. For any other call, return []."""
    by_rows = function is np.concatenate and len(args) == 1 and kwargs in ({}, {"axis": 0})
    return args[0] if by_rows and all(isinstance(fold, kind) for fold in args[0]) else []
