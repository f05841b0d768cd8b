"""The tasks of `verify`."""

from dataclasses import dataclass

import numpy as np

from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import Sieve, StringSet
from hankelspan.hankel.selection import certificate
from hankelspan.hankel.selection.certificate import Cells, RankCheck
from hankelspan.linalg.bordered import bordered_rank
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.tasks.selection import Selected, load_basis
from hankelspan.tasks.tables import Counting, load_trie
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class Units:
    """The basis's rows and columns that are pivots of no arithmetic, and its distinct strings."""

    rows: Strings
    columns: Strings
    shape: list[int]


@dataclass(frozen=True)
class Verdict:
    faults: list[str]


def find_thin(work: Work, table: str, how: Counting, branch: Branch, basis: str) -> Cells:
    sides = work.remembered(_sides, basis, how.backward)
    return certificate.thin_rows(load_trie(work, table, how.directed, branch), *sides)


def find_units(work: Work, basis: str, forward: list[str], backward: list[str]) -> Units:
    prefixes, suffixes = (side.members for side in work.remembered(_sides, basis, False))
    rows, columns = (
        Cells.concatenate([work.load(Cells, n) for n in side]) for side in (forward, backward)
    )
    peeled = certificate.unit_columns(rows, len(suffixes))
    left = ~peeled[columns.rows]
    columns = Cells(columns.rows[left], columns.columns[left], columns.values)
    forced = certificate.unit_columns(columns, len(prefixes))
    return Units(prefixes[forced], suffixes[peeled], [len(prefixes), len(suffixes)])


def probe_leaf(
    work: Work, table: str, hankel: HankelSpec, branch: Branch, basis: str, units: str,
    trials: list[RankCheck],
) -> Cells:  # fmt: skip
    sides, gone = work.remembered(_sides, basis, False), work.remembered(_gone, units)
    return certificate.bordered_cells(load_trie(work, table, hankel, branch), sides, gone, trials)


def judge(
    work: Work, basis: str, units: str, probes: list[str], trials: list[RankCheck]
) -> Verdict:
    """A rank modulo a prime is never above the true one, so the highest found is the one to use."""
    selected, taken = work.peek(Selected, basis), work.peek(Units, units)
    cells, (height, width) = Cells.concatenate([work.load(Cells, n) for n in probes]), taken.shape
    ranks = [
        bordered_rank(certificate.bordered_matrix(cells, i, (height, width)), t.prime, work.memory)
        for i, t in enumerate(trials)
    ]
    rank, bordered = (np.max(ranks, axis=0) + len(taken.rows) + len(taken.columns)).tolist()
    faults = []
    if selected.block_rank is not None and rank != selected.block_rank:
        dependent = rank < selected.block_rank == selected.shape[0]
        faults.append(
            f"{basis} {'is not independent' if dependent else 'has the wrong rank'}: its block of "
            f"{height:,} × {width:,} has rank {rank:,}, not {selected.block_rank:,}."
        )
    if bordered > rank:
        faults.append(
            f"{basis} does not span: the complete matrix has a higher rank than its block."
        )
    elif selected.rank not in (None, rank) and not faults:
        faults.append(f"{basis} has the wrong rank: it is {rank:,}, not {selected.rank:,}.")
    return Verdict(faults)


def _sides(checkpoints: Checkpoints, basis: str, backward: bool) -> tuple[StringSet, StringSet]:
    """The rows and columns of one pass. A string has the same number in both passes."""
    prefixes, suffixes = load_basis(checkpoints, basis)
    if backward:
        return StringSet(suffixes.reversed()), StringSet(prefixes.reversed())
    return StringSet(prefixes), StringSet(suffixes)


def _gone(checkpoints: Checkpoints, units: str) -> tuple[Sieve, Sieve]:
    found = checkpoints.load(Units, units)
    return Sieve(found.rows), Sieve(found.columns)
