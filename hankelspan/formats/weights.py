"""Read a corpus together with weights, which say how many times each sequence counts."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, ClassVar

from hankelspan import limits
from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.inputs import Input, blank_line_notes
from hankelspan.formats.records import ConflictingLabels, Labels, Needs, Record, excerpt
from hankelspan.options.reading import PLAIN, Reading, WeightOptions

# With three zeros after it, a point may separate thousands.
_WHOLE = re.compile(r"\+?[0-9]{1,30}(\.0{1,2})?|[0-9](\.[0-9]{1,30})?[eE]\+?[0-9]{1,2}")


class _WeightLabels(Labels):
    """Makes the reader take the column of weights as the sequences' labels."""

    noun: ClassVar[str] = "weight"

    def recognises(self, cell: str) -> bool:
        """Return whether the cell is written as a count, such as `12`, `12.0` or `1e3`."""
        return bool(_WHOLE.fullmatch(cell.strip()))

    def fits(self, column: Sequence[str]) -> bool:
        """Return whether at least half of the cells are written as counts."""
        return self.recognises_most(column)


def read_weighted(
    data: Any, asked: Reading, options: WeightOptions, padding: Any, lengths: Any
) -> tuple[Input, list[int]]:
    """Read a corpus into memory, and return its sequences of weight above 0 with those weights.

    `options` lists the weights, or names their column. The other arguments are as for `Input.of`,
    but `lengths` is refused if a column is named. Weights must be whole numbers, not all 0, and
    keep the corpus within `limits.WEIGHTED_SIZE`.
    """
    if options.weight_column is None:
        given = in_memory(Input.of(data, asked, Needs(), padding, lengths))
        values = _listed_weights(options.weights, given)
    elif options.weights is not None:
        raise InputError(f"Give {option('weights')} or {option('weight_column')}, and not both.")
    elif lengths is not None:
        raise InputError(f"With lengths, give {option('weights')}, not {option('weight_column')}.")
    else:
        given = _with_column(data, replace(asked, label_column=options.weight_column), padding)
        values = [record.label for record in given.values]
    pairs = [(r, _weight(r, value)) for r, value in zip(given.values, values, strict=True)]
    total = sum(weight * (len(record.symbols) + 1) for record, weight in pairs)
    if not total:
        raise InputError("The corpus is empty: every weight is zero.")
    if total > limits.WEIGHTED_SIZE:
        raise InputError(
            f"With its weights the corpus has {total:,} symbols and ends, past the limit of "
            f"{limits.WEIGHTED_SIZE:,}. Divide the weights by a common factor."
        )
    kept = [record for record, weight in pairs if weight]
    return replace(given, values=kept), [weight for _, weight in pairs if weight]


def in_memory(given: Input) -> Input:
    """Read all of an input now, and return an `Input` whose `values` are a list of its records.

    If it had files, the reading options that only files have are dropped, as for a data frame.
    """
    if not given.files:
        return replace(given, values=list(given.values))
    reader = given.reader()
    records = list(reader.records())
    read = reader.found.reading
    letters = "chars" if read.format in ("fasta", "fastq") else None
    kept = replace(read, encoding="utf-8") if read.of_table else Reading(verbatim=read.verbatim)
    reading = replace(kept, format=read.format if read.format in PLAIN else letters)
    notes = [*given.notes, *blank_line_notes(reader.counts["blank"])]
    return Input([], reading, given.needs, records, notes, reader.found, given.files)


def _with_column(data: Any, asked: Reading, padding: Any) -> Input:
    """Read a table into memory, with the weights in `asked.label_column` as its records' labels.

    Errors name `weight_column`, the option that the user gave.
    """
    try:
        given = in_memory(Input.of(data, asked, Needs(_WeightLabels(), "required"), padding))
    except InputError as error:
        message = message_of(error).replace(option("label_column"), option("weight_column"))
        raise InputError(message) from None
    return replace(given, reading=replace(given.reading, label_column=None))


def _listed_weights(weights: Any, given: Input) -> list[Any]:
    """Return `weights` as a list, refusing it unless it has one for each sequence of `given`.

    It is always refused if `given` has a column of ids, as an event log does.
    """
    name = option("weights")
    if isinstance(weights, str | bytes | Mapping | Set) or not isinstance(weights, Iterable):
        raise InputError(f"{name} must list a number for each sequence, not {excerpt(weights)}.")
    if given.reading.id_column:
        raise InputError(f"The rows are events, so give {option('weight_column')}, not {name}.")
    values, sequences = list(weights), len(list(given.values))
    if len(values) != sequences:
        raise InputError(f"{name} has {len(values):,} numbers, for {sequences:,} sequences.")
    return values


def _weight(record: Record, value: Any) -> int:
    """Return `value` as an int, or raise an error at `record` unless it is whole and at least 0."""
    if isinstance(value, ConflictingLabels):
        raise record.error(f"the case's events have different weights: {excerpt(list(value))}.")
    number = value.item() if hasattr(value, "item") and not getattr(value, "ndim", 0) else value
    if isinstance(number, str) and _WHOLE.fullmatch(number.strip()):
        number = Decimal(number.strip())
    with suppress(ValueError, OverflowError):  # NaN and infinity
        if isinstance(number, Integral | Real | Decimal) and 0 <= (whole := int(number)) == number:  # type: ignore[arg-type]
            return whole
    raise record.error(f"its weight is {excerpt(number)}; it must be a whole number, at least 0.")
