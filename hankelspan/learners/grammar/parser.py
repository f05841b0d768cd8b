"""Inside probabilities and best parses under any grammar, by CKY on charts of logarithms.

A chart's items are the nonterminals, then the symbols that stand in longer rules, and the prefixes
into which those rules are cut.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hankelspan.compiled import Array, bare_kernel
from hankelspan.learners.grammar.notation import leaf
from hankelspan.learners.grammar.rules import Pcfg, Production

_MISPLACED = 0.1  # in a lenient parse, the share of a lexical rule that goes to any symbol
_FRAGMENTED = 0.1  # and the probability that the string is a series of fragments
_NEGLIGIBLE = -40.0  # a term's logarithm beside a sum's, below which it changes no float64


@dataclass(frozen=True)
class RuleTable:
    """Weighted rules, each with a parent item and a child: an item, or a pair of items."""

    parents: Array
    children: Array
    logs: Array

    @classmethod
    def of(cls, rows: Sequence[tuple[int, int, float]]) -> RuleTable:
        """Build a table from rows (parent, child, probability), sorted by child."""
        table = np.array(sorted(rows, key=lambda row: row[1]), float).reshape(-1, 3)
        return cls(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), np.log(table[:, 2]))

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        """The rules' parents, children and log-probabilities, as a tuple for compiled code."""
        return self.parents, self.children, self.logs


class Parser:
    """A grammar whose rules are cut into binary, unit and lexical ones. Item 0 is the start.

    An item whose name is empty is left out of trees. Each lexical rule gives the share `misplaced`
    of its probability evenly to all the symbols, and to one more that stands for any unseen symbol.
    """

    def __init__(
        self, names: list[str], rules: Sequence[Production], symbols: int, misplaced: float = 0.0
    ) -> None:
        """Binarise `rules` into tables of binary, unit and lexical rules.

        `names` names the nonterminals, and `symbols` is the size of the alphabet. `misplaced` is
        the share of each lexical rule's probability that is spread over all symbols, unseen ones
        too.
        """
        self.names, self._symbols, self._misplaced = list(names), symbols, misplaced
        self._empty = 0.0
        self._items: dict[tuple[int, ...], int] = {}
        self._pair_numbers: dict[tuple[int, int], int] = {}
        self._rows: dict[str, list[tuple[int, int, float]]] = {"binary": [], "unit": [], "leaf": []}
        for rule in rules:
            self._add(*rule)
        self._binary, self._unit, self._lexical = map(RuleTable.of, self._rows.values())
        self._lefts, self._rights = (
            np.array([*self._pair_numbers], np.int64).reshape(-1, 2).T.copy()
        )

    @classmethod
    def exact(cls, grammar: Pcfg) -> Parser:
        """Return a parser that uses only the grammar's own rules, with no smoothing or fallback."""
        return cls(grammar.names, grammar.rules, len(grammar.alphabet))

    @classmethod
    def lenient(cls, grammar: Pcfg) -> Parser:
        """Return a parser that derives every string, with any symbol in the place of another.

        A string may also be a series of fragments, each a single symbol or derived from any
        nonterminal. Such series take 0.1 of the probability, and so does the empty string, whatever
        the grammar gives it.
        """
        shift, count = 3, len(grammar.names)
        top, series, fragment = range(shift)
        rules = [
            Production(top, (shift,), 1 - 2 * _FRAGMENTED),
            Production(top, (series,), _FRAGMENTED),
            Production(top, (), _FRAGMENTED),
            Production(series, (series, fragment), 0.5),
            Production(series, (fragment,), 0.5),
            *(Production(fragment, (shift + each,), 0.5 / count) for each in range(count)),
        ]
        symbols = len(grammar.alphabet)
        rules += (Production(fragment, (-1 - code,), 0.5 / symbols) for code in range(symbols))
        for parent, children, probability in grammar.rules:
            if children:
                shifted = tuple(child + shift if child >= 0 else child for child in children)
                rules.append(Production(parent + shift, shifted, probability))
        return cls(["FRAGMENTS", "", "", *grammar.names], rules, symbols, _MISPLACED)

    def _add(self, parent: int, children: tuple[int, ...], probability: float) -> None:
        """Add a rule to the table of its kind: binary, unit or lexical.

        A long rule is binarised before its last child. An empty rule sets the empty string's
        probability.
        """
        if not children:
            self._empty = probability
        elif len(children) == 1:
            kind = "unit" if children[0] >= 0 else "leaf"
            self._rows[kind].append((parent, abs(children[0]), probability))
        else:
            pair = self._item(children[:-1]), self._item(children[-1:])
            number = self._pair_numbers.setdefault(pair, len(self._pair_numbers))
            self._rows["binary"].append((parent, number, probability))

    def _item(self, children: tuple[int, ...]) -> int:
        """Return the chart item that derives exactly `children`, creating it if needed.

        A single nonterminal is its own item. A new item has no name, and one rule of probability 1.
        """
        if len(children) == 1 and children[0] >= 0:
            return children[0]
        if children not in self._items:
            self._items[children] = item = len(self.names)
            self.names.append("")
            self._add(item, children, 1.0)
        return self._items[children]

    @cached_property
    def _chains(self) -> RuleTable:
        """The total probability of all chains of one or more unit rules between two items."""
        items, local = np.unique([self._unit.parents, self._unit.children], return_inverse=True)
        step = np.zeros((len(items), len(items)))
        np.add.at(step, tuple(local.reshape(2, -1)), np.exp(self._unit.logs))
        total, power = step, step
        for _ in range(64):  # by doubling, which unlike an inverse keeps zeros exact
            total, power = total + power @ total, power @ power
            if not power.any():
                break
        return RuleTable.of(
            [(items[a], items[b], total[a, b]) for a, b in zip(*total.nonzero(), strict=True)]
        )

    @cached_property
    def _any_symbol(self) -> Array:
        """The smoothing probability with which each item derives any one symbol, even unseen.

        An item is a nonterminal of the binarised grammar. This is added to the probability from its
        lexical rule for the symbol, if it has one. It is 0 unless the parser is lenient.
        """
        lexical = np.bincount(self._lexical.parents, np.exp(self._lexical.logs), len(self.names))
        return lexical * self._misplaced / (self._symbols + 1)

    def parse(self, codes: Array, symbols: Sequence[str]) -> tuple[float, str] | None:
        """Return a string's log-probability and its best tree, or None if it has no derivation.

        `codes` are the numbers of its `symbols`. The probability sums over all derivations, and the
        tree is bracketed text.
        """
        if not (length := len(codes)):
            return (float(np.log(self._empty)), f"({self.names[0]})") if self._empty else None
        shape = len(self.names), length + 1, length + 1
        best, inside = np.full(shape, -np.inf), np.full(shape, -np.inf)
        back, scratch = np.empty((*shape, 2), np.int32), np.empty(len(self.names))
        tables = self._lexical, self._binary, self._unit, self._chains
        lexical, binary, unit, chains = (table.arrays for table in tables)
        _fill_leaves(codes, lexical, self._any_symbol, 1 - self._misplaced, best, inside, back)
        _fill(self._lefts, self._rights, binary, unit, chains, best, inside, back, scratch)
        if best[0, 0, length] == -np.inf:
            return None
        return min(float(inside[0, 0, length]), 0.0), self._tree(back, symbols)

    def _tree(self, back: Array, symbols: Sequence[str]) -> str:
        """Return the best derivation of `symbols` as a bracketed tree, from the back-pointers.

        A lenient parse shows its own root, FRAGMENTS, only if the string is a series of fragments.
        """
        parts, stack = [], [(0, 0, len(symbols))]
        if self._misplaced and self.names[back[0, 0, -1, 0]]:
            stack = [(back[0, 0, -1, 0], 0, len(symbols))]
        while stack:
            item, start, end = stack.pop()
            if item < 0:
                parts.append(")")
                continue
            if name := self.names[item]:
                parts.append(f" ({name}")
                stack.append((-1, 0, 0))
            child, split = back[item, start, end].tolist()
            if child < 0:
                parts.append(f" {leaf(symbols[start])}")
            elif split < 0:
                stack.append((child, start, end))
            else:
                stack += (self._rights[child], split, end), (self._lefts[child], start, split)
        return "".join(parts)[1:]


_Table = tuple[Array, Array, Array]


@bare_kernel
def _add_logs(first: float, second: float) -> float:
    """Return the logarithm of the sum of two numbers, from their logarithms."""
    high, low = max(first, second), min(first, second)
    return high + np.log1p(np.exp(low - high)) if low > high + _NEGLIGIBLE else high


@bare_kernel
def _fill_leaves(
    codes: Array,
    lexical: _Table,
    any_symbol: Array,
    own_share: float,
    best: Array,
    inside: Array,
    back: Array,
) -> None:
    """Start CKY on the string `codes`: fill the spans of one symbol in `best` and `inside`.

    Each item (a nonterminal of the binarised grammar) gets the log-probability that it derives the
    symbol. That probability is `any_symbol[item]`, plus `own_share` times that of its rule in
    `lexical`, which is sorted by symbol. `back` gets -1, which marks a leaf.
    """
    parents, symbols, logs = lexical
    for start in range(len(codes)):
        for item in range(len(any_symbol)):
            inside[item, start, start + 1] = any_symbol[item]
        rule, high = 0, len(symbols)
        while rule < high:
            middle = (rule + high) // 2
            rule, high = (middle + 1, high) if symbols[middle] < codes[start] else (rule, middle)
        while rule < len(symbols) and symbols[rule] == codes[start]:
            inside[parents[rule], start, start + 1] += own_share * np.exp(logs[rule])
            rule += 1
        for item in range(len(any_symbol)):
            inside[item, start, start + 1] = np.log(inside[item, start, start + 1])
            best[item, start, start + 1] = inside[item, start, start + 1]
            back[item, start, start + 1, 0] = -1


@bare_kernel
def _fill(
    lefts: Array,
    rights: Array,
    binary: _Table,
    unit: _Table,
    chains: _Table,
    best: Array,
    inside: Array,
    back: Array,
    scratch: Array,
) -> None:
    """Run CKY: fill `best` with Viterbi log-probabilities, and `inside` with total ones.

    Both are indexed by item, start and end, and already hold the single symbols. They are mirrored
    so that a row has all the spans that end at one place too. A binary rule's child p is the pair
    of items `lefts[p]`, `rights[p]`. `back` gets the best derivation's pair and split, or its one
    child and -1.
    """
    parents, pairs, logs = binary
    length = best.shape[1] - 1
    for width in range(1, length + 1):
        for start in range(length - width + 1):
            end, pair = start + width, -1
            peak, total, at = -np.inf, -np.inf, 0
            for rule in range(len(parents) if width > 1 else 0):
                if pairs[rule] != pair:
                    pair = pairs[rule]
                    peak, total, at = _splits(best, inside, lefts[pair], rights[pair], start, end)
                if peak > -np.inf:
                    item = parents[rule]
                    inside[item, start, end] = _add_logs(
                        inside[item, start, end], logs[rule] + total
                    )
                    if logs[rule] + peak > best[item, start, end]:
                        best[item, start, end] = logs[rule] + peak
                        back[item, start, end, 0], back[item, start, end, 1] = pair, at
            _close(unit, chains, best, inside, back, scratch, start, end)


@bare_kernel
def _splits(
    best: Array, inside: Array, left: int, right: int, start: int, end: int
) -> tuple[float, float, int]:
    """Combine the items `left` and `right` over every split of the span from `start` to `end`.

    Returns the best log-probability, the total log-probability, and the position of the best split.
    """
    peak, highest, at = -np.inf, -np.inf, 0
    for split in range(start + 1, end):
        score = best[left, start, split] + best[right, end, split]
        if score > peak:
            peak, at = score, split
    if peak == -np.inf:
        return peak, peak, at
    for split in range(start + 1, end):
        highest = max(highest, inside[left, start, split] + inside[right, end, split])
    total = 0.0
    for split in range(start + 1, end):
        term = inside[left, start, split] + inside[right, end, split] - highest
        if term > _NEGLIGIBLE:
            total += np.exp(term)
    return peak, highest + np.log(total), at


@bare_kernel
def _close(
    unit: _Table,
    chains: _Table,
    best: Array,
    inside: Array,
    back: Array,
    direct: Array,
    start: int,
    end: int,
) -> None:
    """Apply the unit rules to the span from `start` to `end`, updating `inside`, `best` and `back`.

    `chains` is the transitive closure of `unit`, and `direct` is scratch. The span's entries in
    both charts are then mirrored to [item, end, start].
    """
    for item in range(len(direct)):
        direct[item] = inside[item, start, end]
    parents, children, logs = chains
    for rule in range(len(parents)):
        term = logs[rule] + direct[children[rule]]
        inside[parents[rule], start, end] = _add_logs(inside[parents[rule], start, end], term)
    parents, children, logs = unit
    improved = True
    while improved:
        improved = False
        for rule in range(len(parents)):
            item, score = parents[rule], logs[rule] + best[children[rule], start, end]
            if score > best[item, start, end]:
                best[item, start, end], improved = score, True
                back[item, start, end, 0], back[item, start, end, 1] = children[rule], -1
    for item in range(len(direct)):
        best[item, end, start] = best[item, start, end]
        inside[item, end, start] = inside[item, start, end]
