"""Put `Strings` in shortlex order, and spell them out as tuples of symbols."""

from collections.abc import Iterator

import numpy as np

from hankelspan.compiled import Array
from hankelspan.hankel.counting.strings import Strings, exact_length

Spelled = list[tuple[str, ...]]

_CHUNK_SYMBOLS = 1 << 18  # spelled out at a time


def shortlex_order(strings: Strings) -> Array:
    """Return the indices that sort strings by length, and then by their symbols' numbers."""
    order = np.lexsort((strings.code, strings.length))
    for length, group in _by_length(strings, order):
        if length > exact_length(strings.symbols) and len(group) > 1:  # their codes are hashes
            group[:] = group[np.lexsort(strings[group].to_array(length).T[::-1])]
    return order


def spell_in_chunks(strings: Strings, order: Array, alphabet: list[str]) -> Iterator[Spelled]:
    """Decode the strings with the indices `order` into symbol tuples, yielded in bounded lists."""
    names = np.array(["", *alphabet], object)
    for length, group in _by_length(strings, order):
        chunk_size = _CHUNK_SYMBOLS // (length + 1) + 1
        for first in range(0, len(group), chunk_size):
            rows = strings[group[first : first + chunk_size]].to_array(length)
            yield list(map(tuple, names[rows].tolist()))


def spell(strings: Strings, order: Array, alphabet: list[str]) -> Spelled:
    """Decode the strings with the indices `order` into a list of tuples of `alphabet`'s symbols."""
    return [string for chunk in spell_in_chunks(strings, order, alphabet) for string in chunk]


def _by_length(strings: Strings, order: Array) -> Iterator[tuple[int, Array]]:
    """Split the indices `order` wherever their strings' length changes; yield (length, indices)."""
    if len(order):
        for group in np.split(order, np.flatnonzero(np.diff(strings.length[order])) + 1):
            yield int(strings.length[group[0]]), group
