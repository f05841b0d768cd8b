"""Reorder inputs that have two fields, such as grammatical features and a lemma.

The transducer is monotone, so features can produce an ending only if they are read after the lemma,
and a prefix only if they are read before it. Training tries each way to swap the fields.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

_NEARLY_ALL = 0.95
_SAMPLE = 2000
_MAX_SEPARATORS = 2


@dataclass(frozen=True)
class Swap:
    """A rule that cuts an input in two and puts the second part first.

    The cut is at the first `separator`, or with `last` at the last one. Without a separator, it is
    after the `markers` that begin the input, or with `last` before those that end it.
    """

    separator: str | None = None
    markers: list[str] = field(default_factory=list)
    last: bool = False

    def order(self, symbols: Sequence[str]) -> list[int]:
        """Return the permutation of indices that exchanges the two parts of the input `symbols`.

        An input that has no place to cut, such as a separator, keeps its order.
        """
        direction = -1 if self.last else 1
        positions = list(range(len(symbols)))[::direction]
        scanned = enumerate(symbols[position] for position in positions)
        if self.separator is None:
            markers = set(self.markers)
            cut = next((n for n, symbol in scanned if symbol not in markers), 0)
            swapped = positions[cut:] + positions[:cut]
        else:
            cut = next((n for n, symbol in scanned if symbol == self.separator), -1)
            if cut < 0:
                return positions[::direction]
            swapped = [*positions[cut + 1 :], positions[cut], *positions[:cut]]
        return swapped[::direction]

    def apply(self, symbols: Sequence[str]) -> list[str]:
        """Cut the input `symbols` in two by this rule, and return it with the second part first."""
        return [symbols[position] for position in self.order(symbols)]


def possible_swaps(inputs: Sequence[Sequence[str]], outputs: Sequence[Sequence[str]]) -> list[Swap]:
    """Return candidate rules for exchanging an input's two fields, such as features and a lemma.

    Each reorders nearly every input, and no two have the same effect. A rule cuts at a separator or
    at markers. A separator is a symbol that nearly every input has, and most have exactly once.
    Markers are the symbols that are copied to the output less than half of the time. Plain
    spellings have no swap.
    """
    present, copied = Counter[str](), Counter[str]()
    for symbols, output in zip(inputs, outputs, strict=True):
        distinct = set(symbols)
        present.update(distinct)
        copied.update(distinct.intersection(output))
    sample = inputs[:: len(inputs) // _SAMPLE + 1]
    common = [s for s in sorted(present) if present[s] >= _NEARLY_ALL * len(inputs)]
    common.sort(key=lambda separator: sum(symbols.count(separator) for symbols in sample))
    separators = [s for s in common if sum(x.count(s) == 1 for x in sample) > len(sample) / 2]
    markers = sorted(symbol for symbol in present if 2 * copied[symbol] < present[symbol])
    swaps = [Swap(s, [], last) for s in separators[:_MAX_SEPARATORS] for last in (False, True)]
    swaps += [Swap(None, markers, last) for last in (False, True)]

    by_effect: dict[str, Swap] = {}
    for swap in swaps:
        orders = [swap.order(symbols) for symbols in sample]
        if sum(order != sorted(order) for order in orders) >= _NEARLY_ALL * len(sample):
            by_effect.setdefault(repr(orders), swap)
    return list(by_effect.values())
