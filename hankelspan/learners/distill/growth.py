"""Grow an observation table: turn counterexamples into prefixes and suffixes that raise its rank.

A counterexample is a string that the current automaton weighs wrongly.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.distill.table import ObservationTable, balance, table_bases

_ROUNDING = 1e-12  # the largest residual of an entry that the basis explains
_MAX_PREFIX_LENGTH = 8  # of the prefixes taken from counterexamples
_MIN_PIVOT = 1e-3  # relative to the first pivot of a round
_ROWS_PER_COLUMN = 4  # how many of a column's largest residuals suggest a new prefix


def grow_table(
    table: ObservationTable, counterexamples: list[str], new_states: int, reserve: int
) -> ObservationTable | None:
    """Return the L*-style observation `table` grown by up to `new_states` prefixes and suffixes.

    They are found from `counterexamples`, strings on which its automaton is wrong. Returns `table`
    itself if these reveal no new state, and None if growing would leave fewer than `reserve`
    queries in the budget of the oracle, the model being imitated.
    """
    oracle, prefixes, suffixes = table.oracle, table.prefixes, table.suffixes
    columns = _candidate_suffixes(counterexamples, 2 * new_states, suffixes)
    if oracle.cost((prefixes, columns)) > oracle.remaining - reserve:
        return None
    short_prefixes = (
        string[:end]
        for string in counterexamples
        for end in range(min(len(string), _MAX_PREFIX_LENGTH) + 1)
    )
    rows = prefixes + _new_strings(
        ["", *_unexplained_prefixes(table, columns, 2 * new_states)], prefixes
    )
    rows += _new_strings(short_prefixes, rows, new_states - 1)
    columns = suffixes + _new_strings(columns, suffixes)
    if oracle.cost((rows, columns)) > oracle.remaining - reserve:
        return None
    pivots = _choose_pivots(table, rows, columns, new_states)
    for count in range(len(pivots), 0, -1):
        rows = prefixes + [prefix for prefix, _ in pivots[:count]]
        columns = suffixes + [suffix for _, suffix in pivots[:count]]
        if oracle.cost(*table_bases(oracle, rows, columns)) <= oracle.remaining - reserve:
            return ObservationTable(oracle, rows, columns)
    return None if pivots else table


def _new_strings(strings: Iterable[str], old: list[str], limit: int | None = None) -> list[str]:
    """Return the first `limit` distinct strings that are not in `old`."""
    known = set(old)
    return list(islice((s for s in dict.fromkeys(strings) if s not in known), limit))


def _candidate_suffixes(counterexamples: list[str], enough: int, old: list[str]) -> list[str]:
    """Return the distinct suffixes of the first few counterexamples, the empty one first.

    Counterexamples are taken in order until `enough` of their suffixes are not in `old`.
    """
    suffixes = {"": None}
    known = set(old)
    for string in counterexamples:
        suffixes |= dict.fromkeys(string[start:] for start in range(len(string), -1, -1))
        if len(suffixes.keys() - known) >= enough:
            break
    return list(suffixes)


def _unexplained_prefixes(table: ObservationTable, columns: list[str], count: int) -> list[str]:
    """Return up to `count` strings pa, for a basis prefix p and a symbol a, that may be new states.

    They are those on which the basis fails to predict the weight of pav, for some av in `columns`,
    which must be closed under taking suffixes. If the table's automaton is wrong on a string, then
    either its first step is, or for some suffix av the column of av is not A(a) times that of v
    (Rivest and Schapire's argument). The oracle is queried for the basis prefixes × `columns`.
    """
    if not len(table):
        return []
    oracle = table.oracle
    (block,) = oracle.blocks((table.prefixes, columns))
    magnitudes = oracle.block_magnitudes(block, table.prefixes, columns) / table.row_scales[:, None]
    block = block / table.row_scales[:, None]
    coordinates = table.inverse @ block
    column_of = {suffix: j for j, suffix in enumerate(columns)}
    residuals = np.zeros(block.shape)
    for j, suffix in enumerate(columns[1:], 1):
        matrix = table.shifted.matrices[ord(suffix[0]) - 1]
        rest = coordinates[:, column_of[suffix[1:]]]
        scale = magnitudes[:, j] + abs(matrix).sum(1) * abs(rest).max()
        residuals[:, j] = abs(block[:, j] - matrix @ rest) / np.where(scale > 0, scale, 1)

    # Take every column's worst row, then every column's second worst, and so on.
    worst_rows = np.argsort(-residuals, axis=0, kind="stable")[:_ROWS_PER_COLUMN]
    candidates = (
        table.prefixes[rows[j]] + columns[j][0]
        for rows in worst_rows
        for j in np.argsort(-residuals[rows, range(len(columns))], kind="stable")
        if residuals[rows[j], j] > _ROUNDING
    )
    return _new_strings(candidates, table.prefixes, count)


def _choose_pivots(
    table: ObservationTable, rows: list[str], columns: list[str], count: int
) -> list[tuple[str, str]]:
    """Return up to `count` pairs (prefix, suffix), each of which raises the table's rank by one.

    `rows` and `columns` must begin with the table's basis. This is Gaussian elimination with full
    pivoting on the Schur complement of the basis in their block, for which the oracle is queried.
    An entry within its estimated rounding error is never a pivot.
    """
    n = len(table)
    (block,) = table.oracle.blocks((rows, columns))
    row_scales, column_scales = balance(table.oracle.block_magnitudes(block, rows, columns))
    block = block / row_scales[:, None] / column_scales
    try:
        left = np.linalg.solve(block[:n, :n].T, block[n:, :n].T).T
        right = np.linalg.solve(block[:n, :n], block[:n, n:])
    except np.linalg.LinAlgError:
        return []
    schur: Array = block[n:, n:] - left @ block[:n, n:]
    noise = _ROUNDING * np.outer(1 + abs(left).sum(1), 1 + abs(right).sum(0))
    pivots: list[tuple[str, str]] = []
    threshold = 0.0
    while len(pivots) < count:
        significant = abs(schur) * (abs(schur) > noise)
        if not significant.max(initial=0) > threshold:  # also stops on NaN
            break
        i, j = np.unravel_index(significant.argmax(), schur.shape)
        pivots.append((rows[n + i], columns[n + j]))
        threshold = threshold or _MIN_PIVOT * significant[i, j]
        column, row = schur[:, j] / schur[i, j], schur[i] / schur[i, j]
        noise = noise + np.outer(abs(column), noise[i]) + np.outer(noise[:, j], abs(row))
        schur = schur - np.outer(column, schur[i])
    return pivots
