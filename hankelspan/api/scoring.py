"""Stream sequences through a learned model, a batch at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array
from hankelspan.formats.inputs import Input
from hankelspan.formats.records import Record
from hankelspan.formats.shards import batches
from hankelspan.models.base import Predictor
from hankelspan.models.inference import by_sequence, rank_next
from hankelspan.models.learned import Learned
from hankelspan.options.checks import require_whole
from hankelspan.sequences.corpus import Corpus

Ranking = list[tuple[str | None, float]]


class Scores(NamedTuple):
    """A batch. Sequence i has `symbols[bounds[i] : bounds[i + 1]]`, the last being its end's."""

    records: list[Record]
    totals: Array
    symbols: Array
    bounds: Array
    unseen: Array


def records_of(given: Input, note: Callable[[str], object]) -> Iterator[Record]:
    yield from given.records()
    for message in given.notes:
        note(message)


def scores(learned: Learned, batch: list[Record], corpus: Corpus) -> Scores:
    symbols = learned.scores(corpus.text)
    totals = by_sequence(corpus, symbols)
    return Scores(batch, totals, symbols, corpus.bounds, unseen_counts(corpus))


def encoded(learned: Learned, records: Iterable[Record]) -> Iterator[tuple[list[Record], Corpus]]:
    for batch in batches(records, 1 << 19):
        yield batch, learned.encode([record.symbols for record in batch])


def unseen_counts(corpus: Corpus) -> Array:
    return by_sequence(corpus, (corpus.text[1:] > corpus.symbols).astype(np.int64))


def rankings(learned: Learned, model: Predictor, prefixes: Corpus, top: int) -> list[Ranking]:
    require_whole("top", top, 1, math.inf)
    outcomes, probabilities = rank_next(model, prefixes, top)
    names = np.array(learned.outcomes, object)[outcomes].tolist()
    return [list(zip(*row, strict=True)) for row in zip(names, probabilities.tolist(), strict=True)]
