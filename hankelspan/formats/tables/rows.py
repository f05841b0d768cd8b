"""The policy on rows that are no data, and on missing values, for every container and job."""

import re
from collections.abc import Iterator, Sequence
from operator import itemgetter

from hankelspan.errors import message_of, option
from hankelspan.formats.records import VERBATIM, Record, excerpt
from hankelspan.formats.tables.cells import (
    NO_VALUE,
    Cell,
    are_figures,
    is_figures,
    is_quoted_list,
    items_of,
    text_of,
)
from hankelspan.formats.tables.delimited import TOTALS
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.formats.tables.table import Row, Table

_UNIT = re.compile(r"""|[-\u2013\u2014#]|[-=:+ ]{3,}|[(\[][^0-9,'"()\[\]]+[)\]]""")
_TOTALS = frozenset(
    spelled(word) + end
    for word in TOTALS
    for spelled in (str.lower, str.title, str.upper, str.capitalize)
    for end in ("", ":")
)
_CHECKED_IDS = 1_000_000


def data_rows(table: Table, layout: TableLayout) -> Iterator[Row]:
    """The table's rows, without repeated headers, units and totals. `table.skipped` names those."""
    roles, verbatim = layout.roles, layout.reading.verbatim
    read = [*roles.id, *roles.symbols, *roles.label]
    names = [table.header[place] for place in read] if table.header else None
    suspects, watched = _TOTALS.union(names or ()), itemgetter(0, *read)
    needed = {0, *read, *layout.phase, *(place for clock in layout.clocks for place in clock)}
    units, first, held = None, bool(table.header), None
    for row in table.rows(needed):
        number, cells = row
        if held and cells:
            yield held
            held = None
        if not cells:
            first = first or units is not None
            if layout.row == "word":
                yield row
        elif first and not verbatim and (cells == units or _are_units(table, layout, cells)):
            units, first = cells, False
            table.skipped.append(f"the units in {table.origin} {number}")
        elif suspects.isdisjoint(watched(cells)) or verbatim:
            first = False
            yield row
        elif (
            not table.dialect
            and [cells[place] for place in read] == names
            and (len(read) > 1 or table.width == 1)
        ):
            first = units is not None
            if layout.row == "word":
                yield number, []
        elif (total := _is_total(table, layout, cells)) is None:
            first, held = False, row
        elif total:
            table.skipped.append(f"the total in {table.origin} {number}")
        else:
            first = False
            yield row
    if held:
        table.skipped.append(f"the total in {table.origin} {held[0]}")


def _are_units(table: Table, layout: TableLayout, cells: list[Cell]) -> bool:
    """Whether the row under a header holds units or a rule, and nothing like the values below it.

    Either every cell that is read looks like a unit; or words stand above numbers, where the
    symbols are blank or the id should be.
    """
    roles, texts = layout.roles, list(map(text_of, cells[: table.width]))
    if table.width == 1 or not any(texts) or any(map(is_figures, texts)):
        return False
    below = [[cell for cell in table.filled(p) if cell != text] for p, text in enumerate(texts)]
    symbol, others = texts[roles.symbols[0]], below[roles.symbols[0]]
    if all(_UNIT.fullmatch(texts[place]) for place in roles.id + roles.symbols + roles.label):
        punctuation = layout.row == "word" and symbol in ("-", "#")
        return not punctuation and not any(map(_UNIT.fullmatch, others))
    if _UNIT.fullmatch(symbol):
        return any(text and are_figures(own) for text, own in zip(texts, below, strict=True))
    ids = [cell for place in roles.id[:1] for cell in below[place]]
    numbered = len(ids) > 2 and all(re.search(r"\d", cell) for cell in ids)
    with_symbol = len(table.filled(roles.symbols[0])) - len(others)
    alone = numbered and with_symbol <= len(table.filled(roles.id[0])) - len(ids) < 3
    return alone and layout.row == "event" and not re.search(r"\d", "".join(texts))


def _is_total(table: Table, layout: TableLayout, cells: list[Cell]) -> bool | None:
    """None for a row that is a total if it is the last, and otherwise a word such as "Total"."""
    roles, texts = layout.roles, list(map(text_of, cells))
    marked = [p for p in (0, *roles.id, *roles.symbols) if texts[p] in _TOTALS]
    if not marked or any(t and not is_figures(t) for p, t in enumerate(texts) if p not in marked):
        return False
    if marked[0] not in roles.symbols:
        return True if not all(texts[place] for place in roles.symbols) else None
    beside = roles.id + roles.label
    if table.width > 1 and beside and not any(texts[place] for place in beside):
        return True
    rare = table.column(marked[0]).count(texts[marked[0]]) < 2
    return None if table.width > 1 and texts[marked[0]][0].isupper() and rare else False


def sequence_records(table: Table, layout: TableLayout) -> Iterator[Record]:
    """The records of a table in which a row holds a whole sequence."""
    roles, seen = layout.roles, set[str | None]()
    unique = "id" in roles.given and not layout.reading.verbatim
    for number, cells in data_rows(table, layout):
        name = joined(cells, roles.id) or None
        if unique and name in seen:
            problem = "comes again, though the first rows each hold a whole sequence."
            advice = f"If a row is one event, sort the rows by id. {VERBATIM}"
            raise table.error(f"the id {excerpt(name)} {problem} {advice}", number)
        if unique and len(seen) < _CHECKED_IDS:
            seen.add(name)
        first = cells[roles.label[0]] if roles.label else ""
        label = list(first) if first and isinstance(first, tuple) else joined(cells, roles.label)
        symbols = symbols_in(table, layout, number, cells)
        yield Record(number, symbols, name, label if roles.label else None, table.origin)


def joined(cells: Sequence[Cell], places: list[int]) -> str:
    return "+".join(text_of(cells[place]) for place in places)


def symbols_in(table: Table, layout: TableLayout, number: int, cells: list[Cell]) -> Sequence[str]:
    places = layout.roles.symbols
    if layout.roles.spread:
        ragged = (layout.remembered.column or "").endswith("-")
        symbols = list(map(text_of, cells[places[0] :] if ragged else [cells[p] for p in places]))
        while symbols and not symbols[-1]:
            symbols.pop()
        return _whole(table, number, symbols)
    parts = [split_cell(table, layout, number, cells[place], place) for place in places]
    if len(parts) == 1:
        return parts[0]
    if layout.split == "chars" and set(map(type, parts)) == {str}:
        return "+".join(map(str, parts))
    return [symbol for part in parts for symbol in part]


def split_cell(
    table: Table, layout: TableLayout, number: int, cell: Cell, place: int
) -> Sequence[str]:
    """A list's items, or a text's tokens or characters. Spaces around a cell of text are padding,
    unless it has spaces inside too."""
    if not isinstance(cell, str):
        return _whole(table, number, list(cell))
    text = cell.strip()
    if not text and not layout.empty:
        raise table.error(
            f"the row has nothing in {table.title(place)}. Fill it, or drop the row; if the empty "
            f"sequence is meant, give {option('keep_blank', True)}.",
            number,
        )
    if text in NO_VALUE and not ((layout.dictionary and text.isalpha()) or layout.reading.verbatim):
        raise table.error(
            f"{excerpt(text)} marks a missing value. Drop the row. {VERBATIM}", number
        )
    if text and (layout.split == "lists" or is_quoted_list(text)):
        try:
            return items_of(text)
        except ValueError as error:
            raise table.error(f"{excerpt(text)} {message_of(error)}.", number) from None
    if layout.split == "tokens":
        return text.split()
    return cell if " " in text or not table.dialect else text


def _whole(table: Table, number: int, symbols: list[str]) -> list[str]:
    if "" in symbols:
        raise table.error(
            f"symbol {symbols.index('') + 1} of the row is empty, missing or a list.", number
        )
    return symbols
