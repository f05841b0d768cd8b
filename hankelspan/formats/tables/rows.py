"""Drop a table's rows that are not data, and split the cells that hold whole sequences."""

import re
from collections.abc import Iterator, Sequence
from operator import itemgetter

from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.records import Record, excerpt
from hankelspan.formats.tables.cells import (
    Cell,
    are_figures,
    is_figures,
    is_quoted_list,
    items_of,
    text_of,
)
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.formats.tables.policy import MISSING, TOTALS, UNIT, marks_missing
from hankelspan.formats.tables.table import Row, Table

_CASES = str.lower, str.title, str.upper, str.capitalize
_TOTALS = frozenset(case(word) + end for word in TOTALS for case in _CASES for end in ("", ":"))
_CHECKED_IDS = 1_000_000  # remembered, to notice one that comes again
_IF_EMPTY = f"Fill it, or drop the row; for the empty sequence, give {option('keep_blank', True)}."


def data_rows(table: Table, layout: TableLayout) -> Iterator[Row]:
    """Yield (number, cells) for each row of data, skipping blank rows and repeated headers.

    Rows of units and totals are skipped too, and noted in `table.skipped`, unless the reading
    option `verbatim` is set. Cells in columns that `layout` does not use may be empty. In tagged
    text, a blank row or a repeated header ends a sentence, so it is yielded with no cells.
    """
    roles, verbatim = layout.roles, layout.reading.verbatim
    read = [*roles.id, *roles.symbols, *roles.label]
    names = [table.header[column] for column in read] if table.header else None
    suspects, watched = _TOTALS.union(names or ()), itemgetter(0, *read)
    needed = {0, *read, *layout.phase, *(column for clock in layout.clocks for column in clock)}
    may_repeat = not table.dialect and (len(read) > 1 or table.width == 1)
    under_header = bool(table.header)
    units = held = None  # `held` is a total if no other row follows it
    for row in table.rows(needed):
        number, cells = row
        if held and cells:
            yield held
            held = None
        if not cells:
            under_header = under_header or units is not None
            if layout.row == "word":
                yield row
        elif under_header and not verbatim and (cells == units or _are_units(table, layout, cells)):
            units, under_header = cells, False
            table.skipped.append(f"the units in {table.origin} {number}")
        elif suspects.isdisjoint(watched(cells)) or verbatim:
            under_header = False
            yield row
        elif may_repeat and [cells[column] for column in read] == names:
            under_header = units is not None
            if layout.row == "word":
                yield number, []
        elif (total := _is_total(table, layout, cells)) is None:
            under_header, held = False, row
        elif total:
            table.skipped.append(f"the total in {table.origin} {number}")
        else:
            under_header = False
            yield row
    if held:
        table.skipped.append(f"the total in {table.origin} {held[0]}")


def _are_units(table: Table, layout: TableLayout, cells: list[Cell]) -> bool:
    """Return whether the row under a header is no data, but units of measure or a ruled line.

    It is if all its id, symbol and label cells look like units, unlike the symbols below. It also
    is if it has words above numbers, and its symbol is blank or a unit, or if it is an event
    without any digit in a log whose other ids all have one.
    """
    roles, texts = layout.roles, list(map(text_of, cells[: table.width]))
    if table.width == 1 or not any(texts) or any(map(is_figures, texts)):
        return False
    below = [[cell for cell in table.filled(i) if cell != text] for i, text in enumerate(texts)]
    symbol, others = texts[roles.symbols[0]], below[roles.symbols[0]]
    if all(UNIT.fullmatch(texts[column]) for column in roles.id + roles.symbols + roles.label):
        punctuation = layout.row == "word" and symbol in ("-", "#")
        return not punctuation and not any(map(UNIT.fullmatch, others))
    if UNIT.fullmatch(symbol):
        return any(text and are_figures(rest) for text, rest in zip(texts, below, strict=True))
    ids = below[roles.id[0]] if roles.id else []
    numbered = len(ids) > 2 and all(re.search(r"\d", cell) for cell in ids)
    with_symbol = len(table.filled(roles.symbols[0])) - len(others)
    alone = numbered and with_symbol <= len(table.filled(roles.id[0])) - len(ids) < 3
    return alone and layout.row == "event" and not re.search(r"\d", "".join(texts))


def _is_total(table: Table, layout: TableLayout, cells: list[Cell]) -> bool | None:
    """Return whether a row is a spreadsheet's total: a word such as "Total" beside numbers.

    None means that it is a total only if it is the last row.
    """
    roles, texts = layout.roles, list(map(text_of, cells))
    marked = [column for column in (0, *roles.id, *roles.symbols) if texts[column] in _TOTALS]
    if not marked or any(t and not is_figures(t) for i, t in enumerate(texts) if i not in marked):
        return False
    if marked[0] not in roles.symbols:
        return True if not all(texts[column] for column in roles.symbols) else None
    beside = roles.id + roles.label
    if table.width > 1 and beside and not any(texts[column] for column in beside):
        return True
    rare = table.cells(marked[0]).count(texts[marked[0]]) < 2
    return None if table.width > 1 and texts[marked[0]][0].isupper() and rare else False


def sequence_records(table: Table, layout: TableLayout) -> Iterator[Record]:
    """Yield the records of a table in which each row holds a whole sequence.

    If an option or a model named the column of ids, a repeated id is refused, unless the reading
    option `verbatim` is set. Only the first `_CHECKED_IDS` ids are remembered for that.
    """
    roles, seen = layout.roles, set[str | None]()
    unique = "id" in roles.given and not layout.reading.verbatim
    for number, cells in data_rows(table, layout):
        name = join_cells(cells, roles.id) or None
        if unique and name in seen:
            problem = f"the id {excerpt(name)} comes again, though the first rows are sequences."
            raise table.doubt(f"{problem} If a row is one event, sort the rows by id.", number)
        if unique and len(seen) < _CHECKED_IDS:
            seen.add(name)
        cell = cells[roles.label[0]] if roles.label else ""
        text = join_cells(cells, roles.label) if roles.label else None
        label = list(cell) if cell and isinstance(cell, tuple) else text
        yield Record(number, _row_symbols(table, layout, number, cells), name, label, table.origin)


def join_cells(cells: Sequence[Cell], columns: list[int]) -> str:
    """Return the texts in some columns of a row, joined by `+`."""
    return "+".join(text_of(cells[column]) for column in columns)


def _row_symbols(table: Table, layout: TableLayout, line: int, cells: list[Cell]) -> Sequence[str]:
    """Return a row's sequence: a symbol from each column, or its split cells end to end.

    Cells of characters are joined by `+`, which becomes a symbol. With a symbol in each column,
    empty last cells are dropped, and any other empty one is refused.
    """
    columns = layout.roles.symbols
    if layout.roles.spread:
        ragged = (layout.remembered.column or "").endswith("-")
        symbols = list(map(text_of, cells[columns[0] :] if ragged else [cells[i] for i in columns]))
        while symbols and not symbols[-1]:
            symbols.pop()
        return _refuse_gaps(table, line, symbols)
    parts = [split_cell(table, layout, line, cells, column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    if layout.split == "chars" and set(map(type, parts)) == {str}:
        return "+".join(map(str, parts))
    return [symbol for part in parts for symbol in part]


def split_cell(
    table: Table, layout: TableLayout, line: int, cells: list[Cell], column: int
) -> Sequence[str]:
    """Split the cell in `column` of row `line` into symbols: list items, tokens or characters.

    `layout.split` says which, but a list, or a printed list of quoted strings, always gives its
    items. A missing value is refused, and so is an empty cell unless the layout allows it. In a
    text file, spaces around characters are kept only if there are spaces between them too.
    """
    if not isinstance(cell := cells[column], str):
        return _refuse_gaps(table, line, list(cell))
    text = cell.strip()
    if not text and not layout.empty:
        raise table.error(f"the row has nothing in {table.title(column)}. {_IF_EMPTY}", line)
    missing = text in MISSING["sequence"] and not (layout.dictionary and text.isalpha())
    if missing and not layout.reading.verbatim:
        raise table.error(marks_missing("sequence", text), line)
    if text and (layout.split == "lists" or is_quoted_list(text)):
        try:
            return items_of(text)
        except InputError as error:
            raise table.error(message_of(error), line) from None
    if layout.split == "tokens":
        return text.split()
    return cell if " " in text or not table.dialect else text


def _refuse_gaps(table: Table, line: int, symbols: list[str]) -> list[str]:
    """Return the symbols, or raise an error at `line` if one of them is empty."""
    if "" in symbols:
        raise table.error(f"symbol {symbols.index('') + 1} is empty, missing or a list.", line)
    return symbols
