"""Read blocks of a stored Hankel matrix in this process, within its memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from hankelspan.cluster.memory import machine_memory
from hankelspan.errors import CapacityError, InputError, option
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.lookup import BlockQuery, count_nonzeros
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.spelling import Spelled, shortlex_order, spell
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.counting.trie import Trie
from hankelspan.limits import USABLE, format_bytes
from hankelspan.options.declaration import INT32_MAX
from hankelspan.sequences.corpus import Corpus
from hankelspan.storage.store import Store, StoredMatrix
from hankelspan.tasks.corpora import Catalogue
from hankelspan.tasks.tables import CountedTable

if TYPE_CHECKING:
    from hankelspan.hankel.spectral.factors import Factors

_ENTRY_BYTES = 100  # of memory for each non-zero, while a block is assembled
_TUPLE_BYTES = 64  # for a string in Python, besides 8 for each symbol
_FEWER = "Ask for fewer prefixes and suffixes"


@dataclass(frozen=True)
class MatrixReader:
    """The matrix `stored` in `store`. It takes no lock, since checkpoints never change."""

    store: Store
    stored: StoredMatrix

    @cached_property
    def alphabet(self) -> list[str]:
        """The corpus's symbols, in the order of their numbers."""
        return self.store.checkpoints.load_lazily(Catalogue, self.stored.catalogue).alphabet

    def block(self, prefixes: Corpus, suffixes: Corpus) -> csr_array:
        """Return H[prefixes, suffixes], or refuse it as soon as its entries outgrow the memory."""
        size = 0

        def admit(entries: int) -> None:
            """Add `entries` to the block's count of non-zeros, and raise if it outgrows memory."""
            nonlocal size
            size += entries
            _require(_ENTRY_BYTES * size, f"A block of {size:,} non-zeros or more", _FEWER)

        query = BlockQuery(prefixes, suffixes, self.stored.hankel.at_end)
        shares = [share for table in self._tables() for share in query.entries(table, admit)]
        rows, columns, values = np.concatenate([np.empty((3, 0), np.int64), *shares], axis=1)
        positions = rows.astype(np.int32), columns.astype(np.int32)
        return csr_array((values, positions), (len(prefixes), len(suffixes)))

    def complete(self) -> tuple[csr_array, Spelled, Spelled]:
        """Return the complete matrix with its prefixes and suffixes, each in shortlex order.

        Raises a `CapacityError` if it would outgrow the memory, or 32-bit indices.
        """
        hankel, nonzeros = self.stored.hankel, 0
        remedy = f"Name its prefixes and suffixes, or lower {option('max_length')}"
        for table in self._tables():
            nonzeros += count_nonzeros(table.between(0), hankel.at_end)
            work = f"The complete matrix, of {nonzeros:,} non-zeros or more,"
            _require(_ENTRY_BYTES * nonzeros, work, remedy)
            if nonzeros > INT32_MAX:
                raise CapacityError(f"{work} is past the limit of {INT32_MAX:,}. {remedy}.")
        ranges = zip(self._tables(), Branch().cut(self.stored.bounds), strict=True)
        tries = (Trie(table.between(0), hankel, branch) for table, branch in ranges)
        block = HankelBlock.join([HankelBlock.count(trie, trie.rows) for trie in tries])
        needed = _ENTRY_BYTES * nonzeros + _tuple_bytes(block.rows) + _tuple_bytes(block.columns)
        _require(needed, "The complete matrix, with its strings,", remedy)
        rows, columns = shortlex_order(block.rows), shortlex_order(block.columns)
        return (
            block.matrix[rows][:, columns].sorted_indices(),
            spell(block.rows, rows, self.alphabet),
            spell(block.columns, columns, self.alphabet),
        )

    def spelled(self, strings: Strings) -> Spelled:
        """Return strings of this matrix as tuples of symbols, in shortlex order."""
        remedy = f"Lower {option('max_length')}"
        _require(_tuple_bytes(strings), f"A list of {len(strings):,} strings", remedy)
        return spell(strings, shortlex_order(strings), self.alphabet)

    def factors(self, prefixes: Corpus, suffixes: Corpus, states: int | None) -> Factors:
        """Return the weighted automaton, in factored form, from the SVD of H[prefixes, suffixes].

        H is the Hankel matrix, and the SVD is truncated to at most `states` states.
        """
        from hankelspan.hankel.spectral import explicit  # `basis` need not load scipy.linalg

        shape, remedy = (len(prefixes), len(suffixes)), f"{_FEWER}, or fewer {option('states')}"
        work = "The SVD of a block of {:,} × {:,}".format(*shape)
        _require(explicit.svd_bytes(shape, states), work, remedy)
        prefixes, suffixes = map(explicit.with_empty_string, (prefixes, suffixes))
        hankel = self.block(prefixes, suffixes)
        if not (block := hankel[1:, 1:]).nnz:
            raise InputError("The block is empty or zero, so it defines no automaton.")
        left, values, right = explicit.block_svd(block, states)
        work = f"An automaton of {len(values):,} states over {len(self.alphabet):,} symbols"
        _require(24 * len(self.alphabet) * len(values) ** 2, work, remedy)
        blocks = explicit.shifted_blocks(hankel, prefixes, lambda rows: self.block(rows, suffixes))
        return explicit.factors_of(blocks, left, values, right)

    def _tables(self) -> Iterator[WindowTable]:
        """Yield the stored table of substring counts for each key range, loaded lazily."""
        for name in self.stored.tables:
            yield self.store.checkpoints.load_lazily(CountedTable, name).table


def _tuple_bytes(strings: Strings) -> int:
    """Estimate the memory of strings as Python tuples."""
    return _TUPLE_BYTES * len(strings) + 8 * int(strings.length.sum(dtype=np.int64))


def _require(needed: float, work: str, remedy: str) -> None:
    """Raise a `CapacityError` if `work` needs more bytes than this process may use.

    Its message begins with `work`, which describes the computation, and ends with `remedy`.
    """
    if needed > (available := USABLE * machine_memory()):
        raise CapacityError(
            f"{work} needs about {format_bytes(needed)} of memory, and this process can spare "
            f"{format_bytes(available)}. {remedy}."
        )
