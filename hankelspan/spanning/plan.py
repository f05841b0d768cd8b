"""The plan: the prefix tree cut into leaves, with estimates of what they need.

It depends on the corpus and the parameters and never on the cluster, so every cluster finds the
same basis and can resume any run.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hankelspan.counting.corpus import Corpus
from hankelspan.counting.partition import Branch, Sample
from hankelspan.counting.statistic import UNLIMITED, Hankel
from hankelspan.spanning.span import Reduction

MOST_LEAVES = 2048
_ONE_LEAF = 90_000  # windows that are not worth cutting
_LEAF_ENTRIES = 1 << 23


@dataclass(frozen=True)
class Plan:
    """Bounds between the leaves of each pass. All sizes but `windows` are estimates."""

    forward_cuts: list[list[int]]
    backward_cuts: list[list[int]]
    windows: int
    strings_by_length: list[int]
    nonzeros: int
    leaf_bytes: int
    root_bytes: int
    disk_bytes: int

    def branches(self, backward: bool) -> list[Branch]:
        cuts = self.backward_cuts if backward else self.forward_cuts
        return [Branch(backward, low, high) for low, high in pairwise([None, *cuts, None])]


def make_plan(corpus: Corpus, hankel: Hankel, how: Reduction) -> Plan:
    """Each leaf scans the corpus once, so their number grows as the root of its size."""
    sample = Sample(corpus, hankel, backward=False)
    distinct = sample.distinct()
    at_start, at_end = hankel.anchors(backward=False)
    nodes = float(distinct.sum())
    if at_end:
        nonzeros = (sample.lengths + 1.0).sum() * sample.windows / max(len(sample.lengths), 1)
    else:
        nonzeros = distinct @ np.minimum(np.arange(len(distinct)) + 1, hankel.side + 1)
    work = max(sample.windows, nodes if at_start or at_end else 0)
    wanted = math.ceil(
        min(max(math.sqrt(work / _ONE_LEAF), nonzeros / _LEAF_ENTRIES, 1), MOST_LEAVES)
    )
    cuts = sample.cuts(wanted)
    leaf = (40 * sample.windows + 60 * nodes + 25 * nonzeros) / (len(cuts) + 1)
    if how.settles_in_leaves:
        short = distinct[: len(distinct) // 2 + 1].sum()
        root = 120 * short + 10 * distinct[-1]
    else:
        root = 30 * (nonzeros if how.gamma == UNLIMITED else nodes)
    return Plan(
        cuts,
        Sample(corpus, hankel, backward=True).cuts(wanted),
        sample.windows,
        [int(count) for count in distinct[:64]],
        int(nonzeros),
        int(leaf + corpus.text.nbytes),
        int(root + corpus.text.nbytes),
        int(root / 2),
    )
