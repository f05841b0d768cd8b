"""Identify a file's format: by a flag, then by a signature in its content, then by its name."""

import re

from hankelspan.errors import InputError, option
from hankelspan.formats.files import format_by_name, not_text
from hankelspan.formats.ids import surely_have_ids
from hankelspan.formats.lines import are_objects, is_object_array
from hankelspan.formats.misreadings import refuse_misread_lines
from hankelspan.formats.records import VERBATIM, Document, Needs, format_table
from hankelspan.formats.tables.cells import are_codes
from hankelspan.formats.tables.delimited import text_table
from hankelspan.formats.tables.headers import named_columns
from hankelspan.formats.tables.table import Table
from hankelspan.formats.tables.typed import json_table, parquet_table
from hankelspan.formats.tables.xes import xes_table
from hankelspan.options.reading import LOGS, PLAIN

_OPTIONS = "id_column", "column", "input_column", "time_column", "label_column", "keep_blank"


def identify(document: Document, ahead: Document, needs: Needs) -> Table | str:
    """Detect a text file's format. Return a `Table` if it is one, or else the format's name.

    A format that the user gave counts first, then the first lines of `ahead`, then the file's name.
    Those lines are the document's, continued by those of later files if it is short. `needs` has
    the job's labels and any model's format, which settle doubtful cases. Lines that are plainly not
    sequences are refused.
    """
    asked, lines = document.reading, ahead.first_lines()
    wants_columns = named_columns(asked) or needs.labels
    if asked.format in PLAIN and not wants_columns:
        refuse_misread_lines(ahead, asked.format, needs)
        return str(asked.format)
    format = _stated_format(document, needs)
    objects = lines and (are_objects(lines) or is_object_array(lines))
    if objects and (format == "jsonl" or asked.format in PLAIN):
        return json_table(document, ahead)
    if format not in (None, *PLAIN, "csv", "columns"):
        _check_options(format, document, needs)
        return format
    if asked.tagged and lines and all(re.fullmatch(r"(\S+[/_][A-Z]\S*+ *){2,}", x) for x in lines):
        raise document.error("these words are joined to their tags. Give each a row of its own.")
    like_log = needs.format in LOGS and asked.format is None
    with_ids = asked.format is None and needs.own is None and surely_have_ids(lines)
    sure = (format in ("csv", "columns") or like_log) and (needs.use == "required" or not with_ids)
    if sure or wants_columns or not with_ids:
        if not (asked.format or named_columns(asked) or asked.tagged):
            refuse_misread_lines(ahead, None, needs)
        if table := text_table(document, ahead, needs, sure):
            return table
    if (split := asked.format or needs.format) not in PLAIN:
        split = "tokens" if needs.own or with_ids or are_codes(lines) else "chars"
    refuse_misread_lines(ahead, split, needs)
    return str(split)


def binary_table(document: Document, format: str) -> Table:
    """Open a file whose `format` is "xes" or "parquet" as a table.

    It is refused if the user asked for an incompatible format. Both accept "columns" and any format
    of event logs. Parquet also accepts the plain formats, and only Parquet can hold tagged data.
    """
    asked = document.reading
    for_tables = asked.format in (None, *LOGS, "columns")
    if format == "xes" and for_tables and not asked.tagged:
        return xes_table(document)
    if format == "parquet" and (for_tables or asked.format in PLAIN):
        return parquet_table(document)
    raise not_text(document.name, format)


def _stated_format(document: Document, needs: Needs) -> str | None:
    """Return the format that a flag, the first lines, the file's name or a model implies, or None.

    They count in that order. A flag for any format of event logs gives "csv", and tagged data is
    "columns" by default. A model of plain lines or of a log implies nothing here.

    One exception lets a model read data that only resembles a known format: the first lines are
    disregarded if the model reads plain characters or tokens, it knows the first line's symbols,
    and the file's name implies no format.
    """
    asked, model = document.reading, needs.format
    if asked.format:
        return "csv" if asked.format in LOGS else asked.format
    named, signed = format_by_name(document.name, asked.tagged), document.signatures()
    if signed and not (named is None and model in PLAIN and needs.knows(document.first_lines()[0])):
        return next((format for format in (named, model) if format in signed), signed[0])
    if named or asked.tagged:
        return named or "columns"
    maybe_table = named_columns(asked) or (model == "jsonl" and named_columns(needs.own))
    return None if maybe_table or model in (*PLAIN, *LOGS) else model


def _check_options(format: str, document: Document, needs: Needs) -> None:
    """Refuse a reading option that `format` would ignore.

    Also refuse a file of one JSON array whose strings seem meant as separate sequences.
    """
    asked, lines = document.reading, document.first_lines()
    used = format_table(asked.tagged)[format].options
    unused = [name for name in _OPTIONS if getattr(asked, name) and name not in (used or ())]
    if unused and (used is not None or format == "jsonl"):
        problem = f"{option(unused[0])} has no use with the format {format}."
        raise InputError(f"{problem} Drop it, or give another {option('format')}.")
    meant = asked.format or asked.verbatim or asked.tagged or needs.own
    texts = lines[0].split('"')[1::2] if format == "jsonl" and len(lines) == 1 else []
    if not meant and len(set(texts)) == len(texts) > 1 and sum(map(len, texts)) > 6 * len(texts):
        problem = "this array would be one sequence. For several, give each a line of its own."
        raise document.error(f"{problem} {VERBATIM}")
