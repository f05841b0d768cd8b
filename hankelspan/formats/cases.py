"""A second look at an event log's cases, for tables that parse but may not mean what they say."""

import re

from hankelspan.formats.cells import MISSING, is_list, items_of
from hankelspan.formats.records import Document, Record, excerpt

_ODD_IDS = {
    MISSING.pattern: "may mark a missing value, and its rows are read as one sequence",
    r"[0-9](?:[.,][0-9]+)?E\+[0-9]+": "was rounded by a spreadsheet, which may have joined cases",
    r"(?i)(grand |sub)?totals?:?|sum": "is read as a case. If its row sums up others, remove it",
}
_ODD_EVENTS = {
    MISSING.pattern: "may mark a missing value, and is read as a symbol",
    r'(?=.*\\).*"': 'may have had its quotes written as \\", where CSV has ""',
}


def reviewed(document: Document, records: list[Record]) -> list[Record]:
    """The same records, unless each is one cell that holds a list."""
    line, (cell, *more), case, _ = records[0]
    events = {event: record.line for record in reversed(records) for event in record.symbols}
    ids = {str(record.name): record.line for record in records}
    single = all(len(record.symbols) == 1 for record in records)
    if all(map(is_list, events)):
        if single:
            document.note(line, "each id has one cell, a list, whose items are read as symbols.")
            return [record._replace(symbols=_items(document, record)) for record in records]
        document.note(line, "ids have several rows, so a list in a cell is read as one symbol.")
    elif single and (len(records) > 3 or re.search(r"[\s,;|>]|.{20}", cell)):
        document.note(
            line,
            f"each id has one row, so each sequence is one symbol, such as {excerpt(cell)}. Check "
            "--id-column. If a cell holds a sequence, save that column alone, with spaces between "
            "symbols, and give --format tokens; or chars, for letters.",
        )
    elif not more and len(ids) > 2 and [c for c in ids if not re.search("[0-9]", c)] == [case]:
        document.note(line, f"the id {excerpt(case)} is read as data. If it is a unit, remove it.")
    _note_odd(document, "the id", ids, _ODD_IDS)
    _note_odd(document, "in the case that begins here,", events, _ODD_EVENTS)
    for lines, what in ((ids, "cases"), (events, "symbols")):
        if twin := next((c for c in lines if c.endswith(".0") and c[:-2] in lines), None):
            document.note(lines[twin], f"{excerpt(twin[:-2])} and {excerpt(twin)} are two {what}.")
    return records


def _note_odd(document: Document, what: str, lines: dict[str, int], odd: dict[str, str]) -> None:
    for pattern, finding in odd.items():
        if value := next(filter(re.compile(pattern).fullmatch, lines), None):
            document.note(lines[value], f"{what} {excerpt(value)} {finding}.")


def _items(document: Document, record: Record) -> list[str]:
    try:
        return items_of(record.symbols[0])
    except ValueError as error:
        raise document.error(record.line, f"{excerpt(record.symbols[0])} {error}.") from None
