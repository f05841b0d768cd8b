"""From strings that an automaton gets wrong to prefixes and suffixes that raise the rank."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.distill.table import (
    ObservationTable,
    Sides,
    balance,
    cost_of,
    sides_of,
    sizes_of,
)

_ROUNDING = 1e-12  # what is left of an entry that the basis explains, at most
_HEAD = 8  # the longest prefix that is taken from a wrong string
_WEAKEST = 1e-3  # pivot of a round, relative to its first


def grown(
    table: ObservationTable, wrong: list[str], wanted: int, spare: int
) -> ObservationTable | None:
    """The table with up to `wanted` more states, leaving `spare` queries. It is `table` itself if
    the `wrong` strings show no new state, and None if the queries do not suffice."""
    oracle, prefixes, suffixes = table.oracle, table.prefixes, table.suffixes
    columns = _suffixes(wrong, 2 * wanted, suffixes)
    if cost_of(oracle, [(prefixes, columns)]) > oracle.left - spare:
        return None
    heads = (string[:end] for string in wrong for end in range(min(len(string), _HEAD) + 1))
    rows = _new(["", *_suspects(table, columns, 2 * wanted)], prefixes)
    rows += _new(heads, prefixes + rows, wanted - 1)
    columns = _new(columns, suffixes)
    sides: list[Sides] = [(prefixes + rows, suffixes + columns)]
    if cost_of(oracle, sides) > oracle.left - spare:
        return None
    pivots = _pivots(table, prefixes + rows, suffixes + columns, wanted)
    for count in range(len(pivots), 0, -1):
        more = prefixes + [p for p, _ in pivots[:count]], suffixes + [s for _, s in pivots[:count]]
        if cost_of(oracle, sides_of(oracle, *more)) <= oracle.left - spare:
            return ObservationTable(oracle, *more)
    return None if pivots else table


def _new(strings: Iterable[str], old: list[str], most: int | None = None) -> list[str]:
    known = set(old)
    return list(islice((s for s in dict.fromkeys(strings) if s not in known), most))


def _suffixes(wrong: list[str], enough: int, old: list[str]) -> list[str]:
    """All suffixes of the first few strings, the empty one first."""
    found, known = {"": None}, set(old)
    for string in wrong:
        found |= dict.fromkeys(string[start:] for start in range(len(string), -1, -1))
        if len(found.keys() - known) >= enough:
            break
    return list(found)


def _suspects(table: ObservationTable, columns: list[str], count: int) -> list[str]:
    """Strings pa that the basis fails to explain on a suffix v, for av among `columns`.

    If the table's automaton is wrong on a string, then its first step is, or for some suffix av
    the column of av is not A(a) times that of v (Rivest and Schapire's argument).
    """
    if not len(table):
        return []
    oracle, places = table.oracle, {suffix: place for place, suffix in enumerate(columns)}
    (block,) = oracle.blocks((table.prefixes, columns))
    sizes = sizes_of(oracle, block, table.prefixes, columns) / table.rows[:, None]
    block = block / table.rows[:, None]
    coordinates, misses = table.inverse @ block, np.zeros(block.shape)
    for place, suffix in enumerate(columns[1:], 1):
        matrix = table.whole.matrices[ord(suffix[0]) - 1]
        rest = coordinates[:, places[suffix[1:]]]
        scale = sizes[:, place] + abs(matrix).sum(1) * abs(rest).max()
        misses[:, place] = abs(block[:, place] - matrix @ rest) / np.where(scale > 0, scale, 1)
    order = np.argsort(-misses, axis=0, kind="stable")[:4]  # each column's worst rows, in turns
    found = (
        table.prefixes[turn[place]] + columns[place][0]
        for turn in order
        for place in np.argsort(-misses[turn, range(len(columns))], kind="stable")
        if misses[turn[place], place] > _ROUNDING
    )
    return _new(found, table.prefixes, count)


def _pivots(
    table: ObservationTable, rows: list[str], columns: list[str], count: int
) -> list[tuple[str, str]]:
    """Gaussian elimination with full pivoting on what the basis leaves unexplained of a block, its
    Schur complement. The block begins with the basis."""
    n, (block,) = len(table), table.oracle.blocks((rows, columns))
    down, across = balance(sizes_of(table.oracle, block, rows, columns))
    block = block / down[:, None] / across
    try:
        left = np.linalg.solve(block[:n, :n].T, block[n:, :n].T).T
        right = np.linalg.solve(block[:n, :n], block[:n, n:])
    except np.linalg.LinAlgError:
        return []
    rest: Array = block[n:, n:] - left @ block[:n, n:]
    noise = _ROUNDING * np.outer(1 + abs(left).sum(1), 1 + abs(right).sum(0))
    found, least = list[tuple[str, str]](), 0.0
    while len(found) < count and (clear := abs(rest) * (abs(rest) > noise)).max(initial=0) > least:
        i, j = np.unravel_index(clear.argmax(), rest.shape)
        found.append((rows[n + i], columns[n + j]))
        least = least or _WEAKEST * clear[i, j]
        below, beside = rest[:, j] / rest[i, j], rest[i] / rest[i, j]
        noise = noise + np.outer(abs(below), noise[i]) + np.outer(noise[:, j], abs(beside))
        rest = rest - np.outer(below, rest[i])
    return found
