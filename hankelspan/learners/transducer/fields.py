"""Inputs of two fields, such as grammatical features and a lemma, read in the better order.

A transducer is monotone, so features can give an ending only if they are read after the lemma, and
a prefix only if they are read before it. Training tries each way to swap the fields.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

_NEARLY_ALL = 0.95
_SAMPLE = 2000
_SEPARATORS = 2  # that are tried


@dataclass(frozen=True)
class Swap:
    """Cuts an input in two, and reads the second part first.

    The cut is at the first `separator`, or at the `last`. Without a separator, it is after the
    `markers` that begin the input or, with `last`, before those that end it.
    """

    separator: str | None = None
    markers: list[str] = field(default_factory=list)
    last: bool = False

    def order(self, symbols: Sequence[str]) -> list[int]:
        """The places of `symbols` in the order in which they are read."""
        places = list(range(len(symbols)))[:: -1 if self.last else 1]
        markers = set(self.markers)
        if self.separator is None:
            cut = next((n for n, place in enumerate(places) if symbols[place] not in markers), 0)
            swapped = places[cut:] + places[:cut]
        else:
            cut = next((n for n, p in enumerate(places) if symbols[p] == self.separator), -1)
            swapped = places if cut < 0 else [*places[cut + 1 :], places[cut], *places[:cut]]
        return swapped[:: -1 if self.last else 1]

    def applied(self, symbols: Sequence[str]) -> list[str]:
        return [symbols[place] for place in self.order(symbols)]


def possible_swaps(inputs: Sequence[Sequence[str]], outputs: Sequence[Sequence[str]]) -> list[Swap]:
    """Those that change nearly every input, each result once. Spellings have none.

    A separator is a symbol that nearly every input has. Markers are the symbols that are seldom
    copied to the output, where others are.
    """
    held, copied = Counter[str](), Counter[str]()
    for symbols, output in zip(inputs, outputs, strict=True):
        held.update(own := set(symbols))
        copied.update(own.intersection(output))
    sample = inputs[:: len(inputs) // _SAMPLE + 1]
    common = [s for s in sorted(held) if held[s] >= _NEARLY_ALL * len(inputs)]
    common.sort(key=lambda separator: sum(symbols.count(separator) for symbols in sample))
    single = [s for s in common if sum(x.count(s) == 1 for x in sample) > len(sample) / 2]
    markers = sorted(symbol for symbol in held if 2 * copied[symbol] < held[symbol])
    swaps = [Swap(s, [], last) for s in single[:_SEPARATORS] for last in (False, True)]
    swaps += [Swap(None, markers, last) for last in (False, True)]

    found: dict[str, Swap] = {}
    for swap in swaps:
        orders = [swap.order(symbols) for symbols in sample]
        if sum(order != sorted(order) for order in orders) >= _NEARLY_ALL * len(sample):
            found.setdefault(repr(orders), swap)
    return list(found.values())
