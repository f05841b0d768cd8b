"""Stream sequences through a learned model, a batch at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from hankelspan.compiled import Array
from hankelspan.counting.corpus import Corpus
from hankelspan.errors import InputError
from hankelspan.formats.encoding import batches
from hankelspan.formats.files import read_lines
from hankelspan.formats.frames import is_frame, is_log
from hankelspan.formats.inputs import Input, Sequences, cuts_strings
from hankelspan.formats.opened import has_header, opened
from hankelspan.formats.records import OPENING, Record
from hankelspan.formats.values import sequences_of
from hankelspan.models.inference import by_sequence, rank_next
from hankelspan.models.kind import Predictor
from hankelspan.models.learned import Learned
from hankelspan.options.checks import require_whole
from hankelspan.options.reading import LOGS, Reading, Recalled

Ranking = list[tuple[str | None, float]]


class Scores(NamedTuple):
    """A batch. Sequence i has `symbols[bounds[i] : bounds[i + 1]]`, the last being its end's."""

    records: list[Record]
    totals: Array
    symbols: Array
    bounds: Array
    unseen: Array


def records_of(
    data: Sequences, own: Reading, asked: Reading, note: Callable[[str], object], **shape: Any
) -> Iterator[Record]:
    """Read as the model's `own` corpus was, but for what is `asked` or a file's name implies."""
    if all(value is None for value in shape.values()):
        data = opened(data, asked, own)
    framed = bool(own.id_column) and own.format not in LOGS and asked.column is None
    recalls = own.format in LOGS or (framed and shape.get("lengths") is None)
    if is_frame(data) and recalls and is_log(data, with_columns(asked, own)):
        asked = with_columns(asked, own)
    data, asked = sequences_of(data, asked, cut=cuts_strings(own), **shape)
    given = Input.of(data)
    if framed and given.files and _holds_log(given, asked, own):
        own = replace(own, format="csv")
    notes, format = list(given.notes), asked.format or own.format
    if given.files and not asked.format:
        implied = given.reading(asked, str(own.format)).format
        plain = own.format in ("chars", "tokens") and not (asked.id_column or asked.column)
        if plain and implied == "csv":  # the corpus may have been plain lines under such a name
            notes.append(
                f"The data is read as {format}, as the model's corpus was. If it is a table, "
                "give --id-column and --column."
            )
        else:
            format = implied
    alike = format == own.format or (format in LOGS and own.format in LOGS)
    reading = with_columns(asked, own) if alike else asked
    yield from given.records(replace(reading, format=format), notes)
    for message in notes:
        note(message)


def _holds_log(given: Input, asked: Reading, own: Reading) -> bool:
    """A model of a data frame reads plain lines, and tables that have the frame's columns."""
    if asked.format or asked.id_column:
        return (asked.format or "csv") in LOGS
    if (file := given.files[0]).is_file():
        with suppress(InputError):  # reading says what is wrong with the file
            opening = islice(read_lines(file, str(file), asked.encoding), OPENING)
            return has_header([line for _, line in opening], own)
    return given.reading(asked, str(own.format)).format == "parquet"


def with_columns(asked: Reading, own: Reading) -> Reading:
    """The corpus's columns, where none were asked for."""
    names = "column", "id_column", "input_column", "time_column"
    recalled: dict[str, Any] = {
        name: Recalled(getattr(own, name))
        for name in names
        if getattr(asked, name) is None and getattr(own, name) is not None
    }
    return replace(asked, keep_blank=asked.keep_blank or own.keep_blank, **recalled)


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
