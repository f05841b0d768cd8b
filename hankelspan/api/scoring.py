"""Stream sequences through a learned model, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from hankelspan.compiled import Array
from hankelspan.formats.inputs import Input
from hankelspan.formats.records import Record
from hankelspan.models.base import Predictor
from hankelspan.models.inference import rank_next, sum_by_sequence
from hankelspan.models.learned import Learned
from hankelspan.notes import note
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.shards import batches

Ranking = list[tuple[str | None, float]]

_BATCH_SYMBOLS = 1 << 19
_DURATION_KEYS = "remaining_seconds", "remaining_interval", "next_seconds"


class Scores(NamedTuple):
    """The log-probabilities of a batch of records, and each record's count of unseen symbols.

    `totals[i]` is the sum of `symbols[bounds[i] : bounds[i + 1]]`, whose last entry is the end's.
    """

    records: list[Record]
    totals: Array
    symbols: Array
    bounds: Array
    unseen: Array

    @classmethod
    def of(cls, learned: Learned, records: list[Record], corpus: Corpus) -> Scores:
        """Compute the log-probabilities of `records` under `learned`, per symbol and in total.

        `corpus` holds the same records, encoded in the model's alphabet.
        """
        symbols = learned.scores(corpus.text)
        totals = sum_by_sequence(corpus, symbols)
        return cls(records, totals, symbols, corpus.bounds, unseen_counts(corpus))

    def lines(self, by_symbol: bool) -> Iterator[dict[str, Any]]:
        """Yield a dict of each record's log-probability and unseen symbols, for `score --json`.

        With `by_symbol`, it also has the log-probability of each symbol and of the end.
        """
        columns = self.records, self.totals.tolist(), self.unseen.tolist(), pairwise(self.bounds)
        for record, total, unseen, (first, last) in zip(*columns, strict=True):
            line = locate(record) | {"log_probability": total, "unseen_symbols": unseen}
            if by_symbol:
                line["symbol_log_probabilities"] = self.symbols[first:last].tolist()
            yield line


def locate(record: Record) -> dict[str, Any]:
    """Return the keys that begin a record's line of JSON: its `line`, and any `id`."""
    return {"line": record.line} | named(record)


def named(record: Record) -> dict[str, Any]:
    """Return a record's `id` as a dict of one key, which is empty if it has none."""
    return {} if record.name is None else {"id": record.name}


def known_twins(records: list[Record], alphabet: frozenset[str]) -> dict[str, str]:
    """Map unseen symbols of `records` to those of `alphabet` that differ only in case or width."""
    known = {normalize("NFKC", symbol).casefold(): symbol for symbol in alphabet}
    unseen = sorted(set().union(*(record.symbols for record in records)) - alphabet)
    pairs = ((symbol, known.get(normalize("NFKC", symbol).casefold())) for symbol in unseen)
    return {symbol: twin for symbol, twin in pairs if twin}


def read_records(given: Input) -> Iterator[Record]:
    """Yield an input's records, and then show the user any warnings from reading them."""
    yield from given.records()
    for message in given.notes:
        note(message)


def encode_batches(
    learned: Learned, records: Iterable[Record]
) -> Iterator[tuple[list[Record], Corpus]]:
    """Yield batches of records, each with its corpus in the model's alphabet."""
    for batch in batches(records, _BATCH_SYMBOLS):
        yield batch, learned.encode([record.symbols for record in batch])


def unseen_counts(corpus: Corpus) -> Array:
    """Return each sequence's number of symbols outside the alphabet."""
    return sum_by_sequence(corpus, (corpus.text[1:] > corpus.symbols).astype(np.int64))


def rank_outcomes(learned: Learned, model: Predictor, prefixes: Corpus, top: int) -> list[Ranking]:
    """Return, for each prefix, the `top` likeliest (next symbol, probability) under `model`.

    `learned` supplies only the symbols' names. None stands for the end of the sequence.
    """
    outcomes, probabilities = rank_next(model, prefixes, top)
    names = np.array(learned.outcomes, object)[outcomes].tolist()
    return [list(zip(*row, strict=True)) for row in zip(names, probabilities.tolist(), strict=True)]


def prediction_lines(
    learned: Learned, records: list[Record], prefixes: Corpus, top: int
) -> Iterator[dict[str, Any]]:
    """Yield a dict of each record's `top` likeliest next symbols and their probabilities.

    These are the lines of `predict --json`. `prefixes` holds the same `records`, encoded. A model
    that knows times adds the remaining time and the next wait, which are None for an empty prefix.
    """
    rankings = rank_outcomes(learned, learned.predictor, prefixes, top)
    durations = learned.timing and learned.timing.predict(learned.predictor, prefixes).tolist()
    for index, (record, ranking) in enumerate(zip(records, rankings, strict=True)):
        symbols, probabilities = map(list, zip(*ranking, strict=True))
        line = locate(record) | {"symbols": symbols, "probabilities": probabilities}
        if durations:
            low, median, high, wait = durations[index]
            values = (median, [low, high], wait) if record.symbols else (None, None, None)
            line |= zip(_DURATION_KEYS, values, strict=True)
        yield line
