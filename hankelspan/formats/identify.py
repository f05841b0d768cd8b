"""Which format a file has: by a flag, then by a signature in its content, and last by its name."""

import re

from hankelspan.errors import InputError, option
from hankelspan.formats.files import format_by_name
from hankelspan.formats.ids import surely_have_ids
from hankelspan.formats.lines import are_objects
from hankelspan.formats.misreadings import refuse_misreadings
from hankelspan.formats.records import VERBATIM, Document, Needs, format_table
from hankelspan.formats.tables.cells import are_codes
from hankelspan.formats.tables.delimited import text_table
from hankelspan.formats.tables.headers import flagged
from hankelspan.formats.tables.table import Table
from hankelspan.formats.tables.typed import json_table, parquet_table, whole_array
from hankelspan.formats.tables.xes import xes_table
from hankelspan.options.reading import LOGS, PLAIN

_OPTIONS = "id_column", "column", "input_column", "time_column", "label_column", "keep_blank"


def identify(document: Document, ahead: Document, needs: Needs) -> Table | str:
    """The document as a table, or else the name of its format. The opening of `ahead` decides,
    which goes on into later files if the document is short."""
    asked, lines = document.reading, ahead.first_lines()
    if asked.format in PLAIN and not (flagged(asked) or needs.labels):
        refuse_misreadings(ahead, str(asked.format), needs)
        return str(asked.format)
    format = _stated(document, needs)
    objects = bool(lines) and (are_objects(lines) or whole_array(ahead))
    if objects and (
        format == "jsonl" or (asked.format in PLAIN and (needs.labels or flagged(asked)))
    ):
        return json_table(document, ahead)
    if format not in (None, *PLAIN, "csv", "columns"):
        return _heeding(format, document, needs)
    if asked.tagged and lines and all(re.fullmatch(r"(\S+[/_][A-Z]\S*+ *){2,}", x) for x in lines):
        problem = "these are words joined to their tags. Give each word a row of its own."
        raise document.error(document.first_number(), problem)
    of_log = bool(needs.own and needs.own.format in LOGS and asked.format is None)
    with_ids = asked.format is None and needs.own is None and surely_have_ids(lines)
    sure = (format in ("csv", "columns") or of_log) and not (with_ids and needs.use != "required")
    if not (with_ids and not (sure or flagged(asked) or needs.labels)):
        if not (asked.format or flagged(asked) or asked.tagged):
            refuse_misreadings(ahead, None, needs)
        if table := text_table(document, ahead, needs, sure):
            return table
    split = asked.format or (needs.own and needs.own.format)
    if split not in PLAIN:
        split = "tokens" if needs.own or with_ids or are_codes(lines) else "chars"
    refuse_misreadings(ahead, str(split), needs)
    return str(split)


def binary_table(document: Document, format: str) -> Table:
    """Event logs are told apart by their content, whichever of their formats is named."""
    asked = document.reading
    if asked.format not in (None, *LOGS, "columns", *PLAIN * (format == "parquet")) or (
        asked.tagged and format == "xes"
    ):
        raise InputError(
            f"{document.name} is {'an XES' if format == 'xes' else 'a Parquet'} file, not lines of "
            f"text. Where sequences are read, give {option('format', format)}; otherwise save "
            "its rows "
            "as CSV."
        )
    return xes_table(document) if format == "xes" else parquet_table(document)


def _stated(document: Document, needs: Needs) -> str | None:
    """A model's own format stands against a signature if the model knows the first line's
    symbols."""
    asked, own = document.reading, needs.own.format if needs.own else None
    if asked.format:
        return "csv" if asked.format in LOGS else asked.format
    named, signed = format_by_name(document.name, asked.tagged), document.signatures()
    if signed and not (named is None and own in PLAIN and needs.knows(document.first_lines()[0])):
        return next((format for format in (named, own) if format in signed), signed[0])
    if named or asked.tagged:
        return named or "columns"
    return (
        None
        if own in (*PLAIN, *LOGS) or flagged(asked) or (own == "jsonl" and flagged(needs.own))
        else own
    )


def _heeding(format: str, document: Document, needs: Needs) -> str:
    """Refuse an option that the format would ignore, and a JSON array that was meant as a
    corpus."""
    asked, lines = document.reading, document.first_lines()
    heeded = format_table(asked.tagged)[format].options
    for field in _OPTIONS if heeded is not None or format == "jsonl" else ():
        if getattr(asked, field) and field not in (heeded or ()):
            problem = f"{option(field)} has no use with the format {format}."
            raise InputError(f"{problem} Drop it, or give another {option('format')}.")
    if (
        format == "jsonl"
        and len(lines) == 1
        and not (asked.format or asked.verbatim or asked.tagged or needs.own)
    ):
        texts = lines[0].split('"')[1::2]
        if len(set(texts)) == len(texts) > 1 and sum(map(len, texts)) > 6 * len(texts):
            problem = "this array would be one sequence. For several, give each a line of its own."
            raise document.error(document.first_number(), f"{problem} {VERBATIM}")
    return format
