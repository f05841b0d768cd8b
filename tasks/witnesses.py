"""The tasks that size the matrix, and settle most of its pivots before any row is reduced."""

from __future__ import annotations

from dataclasses import dataclass

from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.stringset import HELD_BYTES, Sieve
from hankelspan.hankel.selection.witnesses import (
    Pivots,
    Witnesses,
    settle,
    survey_leaf,
)
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.tasks.tables import CountedTable
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class MatrixSize:
    """The numbers of rows and non-zeros in some key ranges of H, and their candidate pivots."""

    rows: int
    nonzeros: int
    witnesses: Witnesses


@dataclass(frozen=True)
class SettledStrings:
    """The size of one pass's whole matrix, and one bucket's pivots as entries of H."""

    rows: int
    nonzeros: int
    pivots: Pivots


def count_leaves(
    work: Work, table: str, hankel: HankelSpec, branches: list[Branch], buckets: int
) -> MatrixSize:
    """Count the rows and non-zeros of H in some key ranges, and find their candidate pivots.

    The candidates (witnesses) are grouped into `buckets` hash buckets. None are kept if that is 0.
    """
    stored = work.load_lazily(CountedTable, table).table
    total_rows = total_nonzeros = 0
    witnesses = []
    for branch in branches:
        rows, nonzeros, pivots = survey_leaf(
            stored.between(branch.low, branch.high), hankel, branch
        )
        total_rows += rows
        total_nonzeros += nonzeros
        pivots = pivots if buckets else pivots[:0]
        witnesses.append(Pivots(pivots.rows.compacted(), pivots.columns.compacted()))
    joined = Witnesses.of(Pivots.concatenate(witnesses), max(buckets, 1))
    return MatrixSize(total_rows, total_nonzeros, joined)


def unite_counts(work: Work, children: list[str]) -> MatrixSize:
    """Return the total rows and non-zeros of parts of a Hankel matrix, and their candidate pivots.

    `children` name the checkpoints of the parts. One candidate pivot is kept for each column.
    """
    parts = [work.load(MatrixSize, name) for name in children]
    pivots = Pivots.concatenate([part.witnesses.pivots for part in parts])
    return MatrixSize(*_total_size(parts), Witnesses.of(pivots, len(parts[0].witnesses.edges) - 2))


def settle_bucket(
    work: Work, children: list[str], hankel: HankelSpec, bucket: int, backward: bool
) -> SettledStrings:
    """Return the pivots (entries of H) of one hash bucket that are provably independent.

    The candidates come from the checkpoints `children`. The result also counts the rows and
    non-zeros of the whole matrix. The `backward` pass works on reversed strings, so its pivots are
    mirrored, to be entries of H itself.
    """
    parts = [work.load_lazily(MatrixSize, name) for name in children]
    pivots = settle(hankel, [part.witnesses for part in parts], bucket)
    return SettledStrings(*_total_size(parts), pivots.mirrored() if backward else pivots)


def join_settled(work: Work, forward: list[str], backward: list[str], number: int) -> Pivots:
    """Return the union of the Hankel pivots that two passes found in hash bucket `number`.

    The passes find pivots from sparsity alone, on the corpus and on its reverse. `forward` and
    `backward` name their `settle_bucket` results, by bucket. A backward pivot is dropped if its
    column is that of any forward pivot. rank(H) is the number of pivots in all buckets, plus the
    rank of H without the forward pass's columns and the backward pass's rows.
    """
    by_row, forced = (
        work.load(SettledStrings, names[number]).pivots for names in (forward, backward)
    )
    # A column that is already peeled can only force a row that has nothing left.
    spent = settled_side(work, forward, "columns").holds(forced.columns)
    return Pivots.concatenate([forced[~spent], by_row])


def settled_side(work: Work, buckets: list[str], side: str) -> Sieve:
    """Return the set of strings that label the rows, or the columns, of proved Hankel pivots.

    `side` is "rows" or "columns". `buckets` name the checkpoints in which `settle_bucket` saved the
    pivots of one pass, forward or backward. The result is cached. Strings that would take over a
    fifth of the worker's memory stay in the store.
    """
    return work.cached(_load_sieve, side, work.spare / 5 / HELD_BYTES, *buckets)


def _load_sieve(checkpoints: Checkpoints, side: str, room: float, *buckets: str) -> Sieve:
    """Load the "rows" or "columns" (`side`) of the proved pivots, as a set of strings.

    `buckets` name the checkpoints that hold the pivots. The set keeps up to `room` long strings.
    """
    pivots = (checkpoints.load_lazily(SettledStrings, name).pivots for name in buckets)
    return Sieve([getattr(bucket, side) for bucket in pivots], room)


def _total_size(parts: list[MatrixSize]) -> tuple[int, int]:
    """Return the total rows and the total non-zeros of some parts of a Hankel matrix."""
    return sum(part.rows for part in parts), sum(part.nonzeros for part in parts)
