"""The prefix tree of one branch. A node is a row of H, and its subtree holds that row's entries."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, indices, kernel
from hankelspan.hankel.counting.partition import Branch, rows_across
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import (
    NO_STARTS,
    NO_TEXT,
    Strings,
    code_base,
    exact_length,
    powers_of,
)
from hankelspan.hankel.counting.stringset import Sieve, StringSet, has_bit, home_slot
from hankelspan.hankel.counting.table import WindowTable

_NO_BITS = np.zeros(1, np.uint64)
_RECENT = 1 << 15  # columns that `chains` remembers
_MAX_BOUND = 64  # more than the symbols of any bound, since a key has 63 bits


class Trie:
    """The prefix tree of the windows of one branch, as arrays in depth-first order.

    Node i spells the string `nodes[i]`, of length `depth[i]`, and f of it is `value[i]`. Its parent
    is `parent[i]`, and its subtree is the nodes `i:end[i]`. `table` must hold the windows of
    `branch`. For rows shared with other branches, the values are partial sums.
    """

    def __init__(self, table: WindowTable, hankel: HankelSpec, branch: Branch) -> None:
        """Build the trie of the counted substrings (windows) in `table`.

        `branch` is the range of the sorted substrings that they cover. A node's value is the total
        count of the windows that begin with its string; or, if `hankel.at_end`, the count of the
        window that equals it.
        """
        self.hankel, self.branch, self.symbols = hankel, branch, table.symbols
        shared, lengths = table.shared_and_lengths()
        base = code_base(table.symbols)
        new = lengths - shared
        longest = int(lengths.max(initial=0))
        self._powers = powers_of(base, longest)
        self._exact = exact_length(table.symbols)
        size = 1 + int(new.sum()) if len(new) else 0  # the root, and the nodes that windows add
        self.depth, code, self.parent, self.end, self.value = _build_nodes(
            table.keys,
            table.tails,
            table.ends,
            table.counts,
            shared,
            lengths,
            table.packing.bits,
            base,
            longest,
            size,
            not hankel.at_end,
        )
        start, text = NO_STARTS, NO_TEXT
        if longest > self._exact:
            spelled = table.to_corpus()
            start = np.append(0, np.repeat(spelled.bounds[:-1] + 1, new))
            text = spelled.text
        self.nodes = Strings(table.symbols, code, self.depth, start, text)

    @cached_property
    def rows(self) -> Array:
        """The nodes that are rows of H: those of at most `hankel.side` symbols."""
        if self.hankel.side >= len(self._powers):
            return np.arange(len(self.depth), dtype=np.int32)
        return indices(self.depth <= self.hankel.side)

    def whole_rows(self) -> Array:
        """Return the nodes that are Hankel matrix rows and have all their entries in this trie.

        The other rows are shared with the tries of other branches (ranges of sorted substrings).
        """
        whole = self.depth <= self.hankel.side
        whole[self._boundary_nodes(self.branch.shared_rows(self.symbols))] = False
        return np.arange(len(whole), dtype=np.int32)[whole]

    def size(self) -> tuple[int, int]:
        """Count the rows and the non-zeros of the Hankel matrix that this trie holds.

        The trie covers one branch, a range of the sorted substrings. A node that branches share
        counts in only one of them, so the sizes of branches add up.
        """
        shared_depths = self.depth[
            self._boundary_nodes(rows_across(self.branch.high, self.symbols))
        ]
        nodes = _count_depths(self.depth, len(self._powers))
        side = self.hankel.side
        nodes[shared_depths] -= 1
        strings = np.bincount(self.depth[self.value > 0]) if self.hankel.at_end else nodes
        length = np.arange(len(strings))
        splits = np.minimum(length, side) - np.maximum(length - side, 0) + 1
        return int(nodes[: side + 1].sum()), int(strings @ np.maximum(splits, 0))

    def entry_bounds(self, rows: Array) -> Array:
        """Return an upper bound on the number of non-zeros in each of the Hankel matrix's `rows`.

        It is the number of nodes with a nonzero count in the subtree of the row's node.
        """
        first = rows
        last = self.end[rows]
        if self.hankel.at_end:
            before = np.append(0, np.cumsum(self.value > 0))
            first, last = before[first], before[last]
        counts: Array = last - first
        return counts

    def entries(self, rows: Array, without: Sieve | None = None) -> tuple[Array, Array]:
        """Return the non-zeros H[p, s] of `rows`, in order, as the nodes of p and the nodes of ps.

        Entries in the columns `without` are left out.
        """
        capacity = int(self.entry_bounds(rows).sum())
        bits = without.bits if without else _NO_BITS
        owners, nodes = _list_entries(rows, *self._tree, bits, capacity)
        if without:
            kept = indices(~without.holds(self.columns(owners, nodes)))
            return owners[kept], nodes[kept]
        return owners, nodes

    def chains(self, rows: Array) -> tuple[Array, Array]:
        """Find the Hankel `rows` whose non-zeros all lie on one downward path of the trie.

        Returns those rows' nodes, and the last node of each path. Of rows whose paths spell the
        same suffix, all but the first may be left out. If only strings that end a sequence are
        counted (`hankel.at_end`), the path must hold a single non-zero.
        """
        return _chains(rows, *self._tree, self.hankel.at_end)

    def columns(self, rows: Array, nodes: Array) -> Strings:
        """Return the suffix s of each Hankel entry H[p, s].

        `rows` has the trie node of each prefix p, and `nodes` that of the whole string ps.
        """
        row_depth = self.depth[rows]
        strings = self.nodes
        length = self.depth[nodes] - row_depth
        code = strings.code[nodes] - strings.code[rows] * self._powers[length]
        start = strings.start[nodes] + row_depth if len(strings.text) else NO_STARTS
        return Strings(self.symbols, code, length, start, strings.text)

    def last_symbols(self, nodes: Array) -> Array:
        """Return the last symbol of each node's string."""
        code = self.nodes.code
        symbols: Array = code[nodes] - code[self.parent[nodes]] * code_base(self.symbols)
        return symbols.astype(np.int32)

    @cached_property
    def _tree(self) -> tuple[Array, Array, Array, Array, Array, int, int]:
        """The trie as the compiled functions take it, in a tuple of seven arguments.

        They are each node's `depth`, subtree `end` and string `code`; `following`; the `powers` of
        the codes' base; `side`, the longest prefix or suffix; and `exact`, the length up to which
        codes are unique. `following[i]` is the first node from i on with a nonzero count, for i up
        to one past the last node. It is empty if all counts are nonzero.
        """
        following = NO_TEXT
        if self.hankel.at_end:
            following = np.arange(len(self.value) + 1, dtype=np.int32)
            following[:-1][self.value == 0] = len(self.value)
            following = np.minimum.accumulate(following[::-1])[::-1].copy()
        arrays = self.depth, self.end, self.nodes.code, following, self._powers
        return *arrays, self.hankel.side, self._exact

    def _boundary_nodes(self, strings: Strings) -> Array:
        """Return the nodes that spell `strings`, which must be prefixes of the branch's bounds.

        The bounds are the two ends of the range of sorted substrings that this trie covers, so the
        nodes can lie only on its first path or on its last.
        """
        candidates = np.append(
            np.arange(min(len(self.end), _MAX_BOUND)), indices(self.end == len(self.end))
        )
        return np.unique(candidates[StringSet(strings).holds(self.nodes[candidates])])


@kernel
def _build_nodes(
    keys: Array,
    tails: Array,
    ends: Array,
    counts: Array,
    shared: Array,
    lengths: Array,
    bits: int,
    base: np.uint64,
    longest: int,
    size: int,
    accumulate: bool,
) -> tuple[Array, Array, Array, Array, Array]:
    """Build a trie of `size` nodes from sorted substrings (windows), and return its node arrays.

    They are depth, code (the string as a number in `base`), parent, subtree end and value. A value
    is the count of the node's window, or with `accumulate` the total over its subtree. Window i has
    `lengths[i]` symbols, the first `shared[i]` in common with the previous one. `keys[i]` packs its
    first symbols, in `bits` bits each, and the rest are in `tails` from `ends[i]`.

    `path` holds the nodes of the current window. Those that the next window does not share are
    closed: their subtrees end there.
    """
    depth = empty(size, np.int32)
    parent = empty(size, np.int32)
    end = empty(size, np.int32)
    code, value = empty(size, np.uint64), empty(size, np.int64)
    path = zeros(longest + 1, np.uint32)
    width = 63 // bits
    node = np.uint64(0)
    if size:
        depth[0], parent[0], code[0], value[0] = 0, 0, 0, 0
        end[0] = size
    for i in range(len(keys)):
        above = path[shared[i]]
        for offset in range(shared[i], lengths[i]):
            if offset < width:
                symbol = keys[i] >> (width - 1 - offset) * bits & (1 << bits) - 1
            else:
                symbol = tails[ends[i] + offset - width]
            node += np.uint64(1)
            code[node] = code[above] * base + np.uint64(symbol)
            value[node] = 0
            depth[node] = offset + 1
            parent[node] = above
            path[np.uint64(offset + 1)] = node
            above = np.uint32(node)
        value[above] += counts[i]
        still_open = shared[i + 1] if i + 1 < len(keys) else 0
        for level in range(lengths[i], still_open, -1):
            closed = path[np.uint64(level)]
            end[closed] = node + np.uint64(1)
            if accumulate:
                value[path[np.uint64(level - 1)]] += value[closed]
    return depth, code, parent, end, value


@kernel
def _count_depths(depth: Array, size: int) -> Array:
    """Return the number of nodes at each depth below `size`."""
    counts = zeros(size, np.int64)
    for level in depth:
        counts[np.uint32(level)] += 1
    return counts


@kernel
def _list_entries(
    rows: Array,
    depth: Array,
    end: Array,
    code: Array,
    following: Array,
    powers: Array,
    side: int,
    exact: int,
    bits: Array,
    capacity: int,
) -> tuple[Array, Array]:
    """List the non-zeros H[p, s] in the Hankel matrix's `rows`; return the trie nodes of p and ps.

    The arguments from `depth` to `exact` describe the trie (see `Trie._tree`). Suffixes s of more
    than `side` symbols, and those in the bitset `bits`, are skipped. The code of s is computed from
    those of ps and p, so no string is built. `capacity` bounds the number of entries, and only the
    pages that are written cost memory.
    """
    owners = empty(capacity + 1, np.int32)
    nodes = empty(capacity + 1, np.int32)
    count = np.uint64(0)
    for row in rows:
        node = np.uint64(following[row] if len(following) else row)
        row_depth = depth[row]
        prefix = code[row]
        last = np.uint64(end[row])
        while node < last:
            length = depth[node] - row_depth
            column = code[node] - prefix * powers[np.uint64(length)]
            owners[count], nodes[count] = row, node
            count += np.uint64((length <= side) & ~((length <= exact) & has_bit(bits, column)))
            node = node + np.uint64(1) if length < side else np.uint64(end[node])
            if len(following):
                node = np.uint64(following[node])
    return owners[:count], nodes[:count]


@kernel
def _chains(
    rows: Array,
    depth: Array,
    end: Array,
    code: Array,
    following: Array,
    powers: Array,
    side: int,
    exact: int,
    single: bool,
) -> tuple[Array, Array]:
    """Return the Hankel `rows` whose non-zeros lie on one trie path, and each path's last node.

    Rows are trie nodes, and the arguments from `depth` to `exact` describe the trie (see
    `Trie._tree`). With `single`, a path may hold only one non-zero. A row may be left out if an
    earlier one's path spells the same suffix: most paths spell one of a few short ones, which the
    cache `recent` remembers. A whole subtree is one path if its last node's depth and index exceed
    its root's by the same amount.
    """
    chain_rows = empty(len(rows), np.int32)
    lasts = empty(len(rows), np.int32)
    count = 0
    recent = zeros(_RECENT, np.uint64)
    unrestricted = not single and len(powers) <= side
    for row in rows:
        last = end[row] - 1
        if unrestricted:
            if depth[np.uint32(last)] - depth[np.uint32(row)] != last - row:
                last = -1
        else:
            last = -1
            node = following[row] if single else row
            while node < end[row]:
                if depth[node] - depth[row] <= side:
                    if last >= 0 and (single or node >= end[last]):
                        last = -1
                        break
                    last = node
                node = node + 1 if depth[node] - depth[row] < side else end[node]
                node = following[node] if single else node
        if last < 0:
            continue
        length = depth[np.uint32(last)] - depth[np.uint32(row)]
        column = code[np.uint32(last)] - code[np.uint32(row)] * powers[np.uint32(length)]
        if length <= exact:
            slot = np.uint64(home_slot(column, _RECENT))
            if recent[slot] == column + np.uint64(1):
                continue
            recent[slot] = column + np.uint64(1)
        chain_rows[count], lasts[count] = row, last
        count += 1
    return chain_rows[:count], lasts[:count]
