"""Aligned examples, as sequences of numbered pairs of an input symbol and its run."""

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
    """Input symbol x has the pairs `first[x]` to `first[x + 1]` - 1, and pair p gives the output
    symbols `runs[run_of[p]]`. Run 0 is empty, and pair 0 is the boundary's.

    The last input symbol stands for any that training has not seen. It gives nothing.
    """

    runs: list[list[str]]
    first: Array
    run_of: Array

    @cached_property
    def input_of(self) -> Array:
        return np.repeat(np.arange(len(self.first) - 1, dtype=np.int32), np.diff(self.first))

    def edges(self, backward: bool) -> Array:
        """A number for the output symbol that each run ends with, in the order of reading."""
        numbers: dict[str, int] = {}
        ends = (run[0 if backward else -1] for run in self.runs[1:])
        return np.array([0, *(numbers.setdefault(end, len(numbers) + 1) for end in ends)], np.int32)

    def output(self, path: Array) -> tuple[str, ...]:
        return tuple(chain.from_iterable(self.runs[run] for run in self.run_of[path].tolist()))


def paired(
    inputs: Corpus, labels: Sequence[Sequence[str]], report: Callable[[str], object]
) -> tuple[Pairs, Array]:
    """The pairs of the best alignments, and the pair at each place of `inputs.text`."""
    flat = list(chain.from_iterable(labels))
    lengths = align(inputs, Corpus.encode(labels, sorted(set(flat))), report)
    ends, numbers = np.cumsum(lengths), dict[tuple[str, ...], int]({(): 0})
    spans = zip((ends - lengths).tolist(), ends.tolist(), strict=True)
    runs = np.array([numbers.setdefault(tuple(flat[a:b]), len(numbers)) for a, b in spans])
    symbols = np.arange(inputs.symbols + 3, dtype=np.int64)
    silent = np.setdiff1d(symbols[:-1], inputs.text) << 32
    keys = inputs.text.astype(np.int64) << 32 | runs
    known = np.union1d(keys, silent)
    first, run_of = np.searchsorted(known >> 32, symbols), known & 0xFFFFFFFF
    pairs = Pairs(list(map(list, numbers)), first.astype(np.int32), run_of.astype(np.int32))
    return pairs, np.searchsorted(known, keys).astype(np.int32)
