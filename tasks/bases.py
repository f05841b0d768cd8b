"""The task that turns a user's own basis into the sides of the block that `learn` factors."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np

from hankelspan.errors import InputError, option
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import Strings
from hankelspan.sequences.corpus import Corpus, numbering
from hankelspan.storage.sources import Source
from hankelspan.tasks.blocks import BlockSides
from hankelspan.tasks.corpora import load_catalogue, load_shard
from hankelspan.tasks.tables import MARKS
from hankelspan.tasks.work import Work

Codes = tuple[int, ...]


@dataclass(frozen=True)
class MarkedBasis:
    """A user's basis, with start and end symbols (marks) added by `mark_basis`.

    `longest` is the length of the longest string in `sides`, marks included, and `unknown` is the
    number of strings that were left out for having a symbol that the corpus lacks.
    """

    sides: BlockSides
    longest: int
    unknown: int


def mark_basis(work: Work, basis: Source, catalogue: str, statistic: str) -> MarkedBasis:
    """Read a user's JSON basis, and return its Hankel rows and columns with boundary marks added.

    Each prefix gets a start-of-sequence symbol before it, and each suffix an end symbol after it.
    The unmarked string is kept too, unless `statistic` counts only strings at that boundary. The
    empty string and one more row and column are added, for the states before the start and after
    the end. Strings with a symbol that the corpus `catalogue` lacks are dropped and counted;
    `InputError` is raised if some are, and no non-empty prefix or no non-empty suffix is left.
    """
    codes = numbering(load_catalogue(work, catalogue).alphabet)
    end, start = (len(codes) + 1,), (len(codes) + 2,)
    with basis.open(work.checkpoints.backend) as stream:
        given = json.load(stream)
    prefixes, suffixes = (
        [tuple(map(codes.__getitem__, s)) for s in given[side] if all(map(codes.__contains__, s))]
        for side in ("prefixes", "suffixes")
    )
    unknown = len(given["prefixes"]) + len(given["suffixes"]) - len(prefixes) - len(suffixes)
    if unknown and not (any(prefixes) and any(suffixes)):
        raise InputError(
            f"The strings of {option('basis')} have symbols that the corpus lacks. Check that "
            f"both have the same {option('format')}."
        )
    hankel = HankelSpec(statistic)
    whole = start + _shortest_sequence(work, catalogue) + end if statistic != "substring" else ()
    rows = [(), whole if hankel.at_start else end, *(start + p for p in [(), *prefixes])]
    columns = [(), whole if hankel.at_end else start, *(s + end for s in [(), *suffixes])]
    rows += [] if hankel.at_start else prefixes
    columns += [] if hankel.at_end else suffixes
    left, right = (_as_strings(side, len(codes) + MARKS) for side in (rows, columns))
    longest = max(map(len, rows + columns))
    return MarkedBasis(BlockSides(left, right, [len(left), len(right)]), longest, unknown)


def sides_of_marked(work: Work, marked: str) -> BlockSides:
    """Return the prefixes and suffixes in `marked`, the checkpoint of a `mark_basis` task."""
    return work.load(MarkedBasis, marked).sides


def _shortest_sequence(work: Work, catalogue: str) -> Codes:
    """Return the symbols of the corpus's shortest sequence."""
    candidates = []
    for number in range(len(load_catalogue(work, catalogue).shards)):
        corpus = load_shard(work, catalogue, number)
        index = corpus.lengths.argmin()
        candidates.append(corpus.text[corpus.bounds[index] + 1 : corpus.bounds[index + 1]].tolist())
    return tuple(min(candidates, key=len))


def _as_strings(strings: list[Codes], symbols: int) -> Strings:
    """Convert tuples of symbol numbers to `Strings` over `symbols` symbols, dropping repeats.

    They keep the order of their first appearance.
    """
    distinct = list(dict.fromkeys(strings))
    flat = np.array([code for string in distinct for code in string], np.int32)
    corpus = Corpus.from_flat(flat, np.array(list(map(len, distinct))), symbols)
    return Strings.at(corpus.text, symbols, corpus.bounds[:-1] + 1, corpus.lengths)
