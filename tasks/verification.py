"""The tasks of `verify`. `hankel.selection.certificate` describes the test."""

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
from hankelspan.tasks.selection import SelectedBasis, load_basis
from hankelspan.tasks.tables import Counting, load_trie
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class UnitPivots:
    """The basis's rows and columns that are pivots by their pattern alone, without arithmetic.

    `shape` holds the basis's numbers of distinct prefixes and suffixes.
    """

    rows: Strings
    columns: Strings
    shape: list[int]


@dataclass(frozen=True)
class Verdict:
    """The faults found in a basis, as messages; none if it has passed."""

    faults: list[str]


def find_thin_rows(work: Work, table: str, counting: Counting, branch: Branch, basis: str) -> Cells:
    """Return the coordinates of the non-zeros in those Hankel rows of `basis` that have few.

    Only rows in the key range `branch` of the count table `table` are read. If `counting` is
    backward, they are the basis's columns. `find_unit_pivots` eliminates them without arithmetic,
    which shrinks the rank test.
    """
    sides = work.cached(_load_sides, basis, counting.backward)
    return certificate.thin_rows(load_trie(work, table, counting.directed, branch), *sides)


def find_unit_pivots(work: Work, basis: str, forward: list[str], backward: list[str]) -> UnitPivots:
    """Find the basis's pivots that need no arithmetic, so that the rank test can leave them out.

    They come from repeatedly eliminating the rows, and the columns, that have a single entry.
    `forward` and `backward` name the results of `find_thin_rows` for the rows and for the columns.
    """
    prefixes, suffixes = (side.members for side in work.cached(_load_sides, basis, False))
    rows, columns = (
        Cells.concatenate([work.load(Cells, n) for n in side]) for side in (forward, backward)
    )
    peeled = certificate.unit_columns(rows, len(suffixes))
    left = ~peeled[columns.rows]
    columns = Cells(columns.rows[left], columns.columns[left], columns.values)
    forced = certificate.unit_columns(columns, len(prefixes))
    return UnitPivots(prefixes[forced], suffixes[peeled], [len(prefixes), len(suffixes)])


def probe_leaf(
    work: Work,
    table: str,
    hankel: HankelSpec,
    branch: Branch,
    basis: str,
    units: str,
    trials: list[RankCheck],
) -> Cells:
    """Return the Hankel entries on `basis` that lie in one key range, `branch`, of a count table.

    For each trial they get a border: a random combination of the other rows, and one of the other
    columns. `check_ranks` tests that it does not raise the rank, which shows that the basis spans.
    The rows and columns of the pivots in the checkpoint `units` are left out.
    """
    sides = work.cached(_load_sides, basis, False)
    gone = work.cached(_load_unit_sieves, units)
    return certificate.bordered_cells(load_trie(work, table, hankel, branch), sides, gone, trials)


def check_ranks(
    work: Work, basis: str, units: str, probes: list[str], trials: list[RankCheck]
) -> Verdict:
    """Test that a basis has its claimed rank and spans the matrix, and return the faults found.

    `probes` name the results of `probe_leaf`: the basis's Hankel block, with an extra row and
    column that randomly combine all the others. The basis spans if those do not raise the rank.
    `units` names the pivots already eliminated from the block, which count towards its rank. Each
    of `trials` works modulo a prime, which can only lower a rank, so the highest is used.
    """
    selected, taken = work.load_lazily(SelectedBasis, basis), work.load_lazily(UnitPivots, units)
    cells = Cells.concatenate([work.load(Cells, name) for name in probes])
    height, width = taken.shape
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


def _load_sides(
    checkpoints: Checkpoints, basis: str, backward: bool
) -> tuple[StringSet, StringSet]:
    """Load a basis as two sets of strings: its prefixes and its suffixes.

    With `backward`, they are the reversed suffixes and the reversed prefixes. A string has the same
    number either way.
    """
    prefixes, suffixes = load_basis(checkpoints, basis)
    if backward:
        return StringSet(suffixes.reversed()), StringSet(prefixes.reversed())
    return StringSet(prefixes), StringSet(suffixes)


def _load_unit_sieves(checkpoints: Checkpoints, units: str) -> tuple[Sieve, Sieve]:
    """Load the checkpoint `units` as two sets: the basis rows and the columns already eliminated.

    They are the pivots that needed no arithmetic, which the rank test leaves out.
    """
    pivots = checkpoints.load(UnitPivots, units)
    return Sieve([pivots.rows]), Sieve([pivots.columns])
