"""Refuse Python values whose shape plainly shows something else than sequences."""

import os
from collections.abc import Mapping, Set
from numbers import Number
from typing import Any

from hankelspan.errors import InputError, option
from hankelspan.formats.ids import surely_have_ids
from hankelspan.formats.misreadings import misreading
from hankelspan.formats.records import VERBATIM, Needs, excerpt, format_table
from hankelspan.formats.tables.cells import are_event_names, is_missing
from hankelspan.formats.tables.typed import is_frame
from hankelspan.options.reading import Reading

_USUAL_PADDING = (-1, -100, "", "<pad>", "<PAD>", "[PAD]")
_ONE_COLUMN = "If a row is one event, give lengths, or a data frame with id_column and column."


def refuse_shapes(sample: list[Any], data: Any, asked: Reading, needs: Needs, padding: Any) -> None:
    """`sample` is the first sequences that `data` gave."""
    if not sample or asked.verbatim or (needs.own and needs.own.verbatim):
        return
    if all(isinstance(item, str) for item in sample):
        if asked.format is None and (problem := _of_strings(sample, data, needs)):
            advice = f"If each string is meant as it stands, give {option('format', 'chars')}."
            raise InputError(f"{problem} {advice}")
        return
    padded = padding_in(sample, needs) if padding is None else None
    if problem := _of_arrays(sample, data) or _of_fields(sample) or padded:
        raise InputError(f"{problem} {VERBATIM}")


def _of_strings(strings: list[str], data: Any, needs: Needs) -> str | None:
    first, lines = strings[0], [string[:20_000] for string in strings[:100] if string.strip()]
    if all({".", os.sep} & set(s) and os.path.isfile(s) for s in strings[:20]):  # noqa: PTH113 (Path's can raise)
        return f"{excerpt(first)} is the name of a file. To read files, give pathlib.Paths."
    if not lines or needs.own:
        return None
    if len(strings) > 1 and all(s.endswith("\n") and s.count("\n") == 1 for s in strings[:-1]):
        return (
            f"{excerpt(first)} ends in a line break, as every string does. Strip those, or give "
            "the open file."
        )
    if surely_have_ids(lines):
        return (
            f"{excerpt(first)} begins with an id. Give what follows the comma, or the path of its "
            "file."
        )
    if format_table(False)["fasta"].signature(lines):
        return f"{excerpt(first)} begins the lines of a FASTA file. Give its path."
    if (found := misreading(lines, "chars", False)) and "separators" in found[1]:
        return f"{excerpt(first)} is symbols between separators. Split each string there."
    column = hasattr(data, "dtype") or is_frame(data)
    if column and needs.use != "required" and are_event_names(strings):
        return f"This column repeats a few names, such as {excerpt(first)}. {_ONE_COLUMN}"
    return None


def padding_in(rows: list[Any], needs: Needs) -> str | None:
    """Padding stands in runs at one end of rows of one width, and nowhere else. Zero may be an
    ordinary symbol, so its runs must have several lengths, beside two other symbols or more."""
    if len(set(map(len, rows))) > 1 or not len(rows[0]):
        return None
    for turned in ([list(row)[::-1] for row in rows], list(map(list, rows))):
        ends = [row[0] for row in turned]
        for filler in (
            f for f in (*_USUAL_PADDING, 0) if f in ends and str(f) not in needs.alphabet
        ):
            runs = [row.count(filler) for row in turned]
            at_edge = all(
                row[:run].count(filler) == run for row, run in zip(turned, runs, strict=True)
            )
            others = {str(symbol) for row in turned for symbol in row} - {str(filler)}
            varied = len(set(runs)) > 2 and len(others) > 1
            if at_edge and (varied or (filler != 0 and len(others) > (filler == -1))):
                return f"The rows are padded with {filler!r}. Give padding={filler!r}."
    return None


def _of_arrays(rows: list[Any], data: Any) -> str | None:
    if getattr(data, "shape", ())[1:] == (1,) and len(rows) > 1 and set(map(len, rows)) == {1}:
        return (
            f"An array of shape {tuple(data.shape)} is one column, so each sequence would be one "
            "symbol. Give lengths, or [array] for one sequence."
        )
    if not all(type(symbol) is int for row in rows for symbol in row):
        return None
    pair = isinstance(data, tuple) and len(rows) == 2 and hasattr(data[0], "shape")
    if pair and len(rows[0]) == sum(rows[1]) > 2:
        return "The second of this pair is the lengths of the first. Give it as lengths."
    if not hasattr(data, "shape") or len(rows) < 6:
        return None
    if all(sum(row) == 1 and row.count(0) == len(row) - 1 > 1 for row in rows):
        return "The rows are one-hot. Give argmax(-1), with lengths."
    return None


def _of_fields(rows: list[Any]) -> str | None:
    """A table's columns differ in type, or the first holds ids that recur nowhere else."""
    even = len(rows) > 1 and len(set(map(len, rows))) == 1 and 1 < len(rows[0]) < 100
    if not even or not all(isinstance(row, list) for row in rows):
        return None
    columns = list(zip(*rows, strict=True))
    kinds, ids = [set(map(type, column)) for column in columns], set(map(str, columns[0]))
    named = kinds == [{str}] * 2 and len(ids) == len(rows) and all(i[-1:].isdigit() for i in ids)
    named = named and all(len(cell) > 2 and not cell[-1].isdigit() for cell in columns[1])
    if named or ({int} in kinds and {str} in kinds):
        return (
            f"A row such as {excerpt(rows[0])} is the fields of a table. If its first field is an "
            "id, give only the sequences, or a data frame with id_column and column."
        )
    return None


def why_no_sequence(item: Any) -> str:
    if is_missing(item):
        advice = " Drop the missing values."
    elif isinstance(item, bytes):
        advice = " Decode it."
    elif isinstance(item, Set):
        advice = " Give only its symbols, in their order."
    elif isinstance(item, Mapping):
        advice = " Make records a data frame, and give column."
    else:
        advice = f" Put a single sequence in a list. {_ONE_COLUMN}" * isinstance(item, Number)
    return f"a sequence is a string or a list of symbols, not {excerpt(item)}.{advice}"


def why_no_symbol(symbol: Any) -> str:
    if is_missing(symbol):
        advice = 'If it fills the row up, give padding=float("nan").'
    else:
        advice = "Take one field of each step, or of a pair (id, sequence) the sequence."
    return f"a symbol is a string or a whole number, not {excerpt(symbol)}. {advice}"
