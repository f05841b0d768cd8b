"""Number the pairs of an input symbol and its run of output symbols that alignment finds.

A *path* is an array of such numbers, one for each input position. It determines the output.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from hankelspan.compiled import Array
from hankelspan.learners.transducer.alignment import align
from hankelspan.sequences.corpus import Corpus


@dataclass(frozen=True)
class Pairs:
    """The (input symbol, run) pairs that a transducer can use, sorted by input symbol.

    Input symbol x has the pairs `first[x]` to `first[x + 1]` - 1, and pair p emits the output
    symbols `runs[run_of[p]]`. Run 0 is empty, and pair 0 belongs to the boundary. The last input
    symbol stands for any that training has not seen, and emits nothing.
    """

    runs: list[list[str]]
    first: Array
    run_of: Array

    @cached_property
    def input_of(self) -> Array:
        """The code of the input symbol in each (input symbol, output substring) pair."""
        return np.repeat(np.arange(len(self.first) - 1, dtype=np.int32), np.diff(self.first))

    def run_ends(self, backward: bool) -> Array:
        """Return an id for the last symbol of each output substring (run); the first if `backward`.

        Runs with the same such symbol share an id. The empty run gets 0.
        """
        numbers: dict[str, int] = {}
        ends = (run[0 if backward else -1] for run in self.runs[1:])
        return np.array([0, *(numbers.setdefault(end, len(numbers) + 1) for end in ends)], np.int32)

    def output(self, path: Array) -> tuple[str, ...]:
        """Return the output symbols that `path`, an array of pair numbers, emits."""
        return tuple(chain.from_iterable(self.runs[run] for run in self.run_of[path].tolist()))


def build_pairs(
    inputs: Corpus, labels: Sequence[Sequence[str]], report: Callable[[str], object]
) -> tuple[Pairs, Array]:
    """Align the examples, and return the (input symbol, output substring) pairs that they use.

    A symbol that never occurs is paired with the empty output. The second result is the pair at
    each position of `inputs.text`. `report` receives the alignment's progress messages.
    """
    flat = list(chain.from_iterable(labels))
    lengths = align(inputs, Corpus.encode(labels, sorted(set(flat))), report)
    ends = np.cumsum(lengths)
    spans = zip((ends - lengths).tolist(), ends.tolist(), strict=True)
    run_numbers: dict[tuple[str, ...], int] = {(): 0}
    runs = np.array([run_numbers.setdefault(tuple(flat[a:b]), len(run_numbers)) for a, b in spans])

    # A pair's key is input symbol << 32 | run. A symbol that never occurs gets the empty run.
    symbols = np.arange(inputs.symbols + 3, dtype=np.int64)
    absent = np.setdiff1d(symbols[:-1], inputs.text) << 32
    keys = inputs.text.astype(np.int64) << 32 | runs
    distinct = np.union1d(keys, absent)
    first = np.searchsorted(distinct >> 32, symbols).astype(np.int32)
    run_of = (distinct & 0xFFFFFFFF).astype(np.int32)
    path = np.searchsorted(distinct, keys).astype(np.int32)
    return Pairs(list(map(list, run_numbers)), first, run_of), path
