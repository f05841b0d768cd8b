"""Decide from a table's first rows what a row is, and how its cells become symbols."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from hankelspan.errors import option
from hankelspan.formats.records import Needs, excerpt
from hankelspan.formats.tables import names, times
from hankelspan.formats.tables.cells import are_codes, are_event_names, are_lists, fold
from hankelspan.formats.tables.dialects import Dialect
from hankelspan.formats.tables.roles import Roles, find_roles, role_options
from hankelspan.formats.tables.table import LIFECYCLE, Table
from hankelspan.options.reading import LOGS, PLAIN, Clock, Reading

_RowKind = Literal["event", "sequence", "word"]
_CLOCKS = 3  # columns that are tried as the time, where none is named
_ID_COLUMN = option("id_column")


@dataclass(frozen=True)
class TableLayout:
    """How the rows of one table are read.

    row: Whether a row is one event of a case, a whole sequence, or one word of tagged text.
    reading: The reading that was asked for.
    remembered: The reading that a model keeps, to find the same columns later.
    split: How a cell becomes a sequence: "chars", "tokens" or "lists".
    clocks: The columns of each time that may order the events. Unless `roles` has it as its time,
        it was only detected, and the rows' own order may stand.
    phase: The column of lifecycle transitions, which join the symbols if there are several.
    empty: Whether an empty cell is the empty sequence, and not a missing one.
    dictionary: Whether the labels are sequences, in which case "NULL" or "NaN" may be a word.
    added: How many of the last columns come from the names of folders.
    units: What a plain number means in each of `clocks`; see `Clock`.
    known_clock: How the times of a model's own corpus were read.
    """

    row: _RowKind
    roles: Roles
    header: list[str]
    width: int
    dialect: Dialect | None
    reading: Reading
    remembered: Reading
    split: str = "chars"
    clocks: list[list[int]] = field(default_factory=list)
    phase: list[int] = field(default_factory=list)
    empty: bool = False
    dictionary: bool = False
    added: int = 0
    units: list[str | None] = field(default_factory=list)
    known_clock: Clock | None = None

    @property
    def columns(self) -> dict[str, str]:
        """The columns used for id, symbols, label and time, by name or number, for a summary."""
        options = role_options(self.reading.tagged)
        named = {role: getattr(self.remembered, name) for role, name in options.items()}
        if not any(named.values()):
            named = {r: "+".join(str(i + 1) for i in getattr(self.roles, r)) for r in options}
        if self.remembered.clock:
            named["time"] = self.remembered.clock.column
        return {role: name for role, name in named.items() if name}

    def adapt(self, table: Table, needs: Needs) -> Self:
        """Return this layout with its columns found anew in `table`, a later file of the same data.

        The columns may have moved. A file that lacks the first one's id or time column is refused.
        """
        header, width = table.header, table.width
        if list(map(fold, header)) == list(map(fold, self.header)) and width == self.width:
            return self
        roles = find_roles(table, self.reading, replace(needs, own=self.remembered))
        if self.row == "event" and not roles.id:
            raise table.error(f"no column groups rows, as in the first file. {table.describe()}")
        if self.roles.time and not roles.time:
            raise table.error(f"no column has times, as in the first file. {table.describe()}")
        moved = [table.find(name) for name in self.header or [""] * self.width]
        clocks = [[new for old in clock for new in moved[old]] for clock in self.clocks]
        roles.time, clocks = (roles.time, [roles.time]) if self.roles.time else ([], clocks)
        roles.label = roles.label if needs.use != "ignored" or self.reading.tagged else []
        phase = table.find(LIFECYCLE) if self.phase else []
        return replace(self, roles=roles, header=header, width=width, clocks=clocks, phase=phase)


def find_layout(table: Table, asked: Reading, needs: Needs) -> TableLayout:
    """Decide how to read a table: what a row is, what each column holds, and how cells are split.

    The flags, the reading options of any model, and the first rows decide. An ambiguous table is
    refused, as is one that seems to be an event log without case ids.
    """
    roles = find_roles(table, asked, needs)
    cells = table.cells(roles.symbols[0])
    listed = are_lists(cells) and not roles.spread
    row = _row_kind(table, roles, asked, needs, listed)
    if row != "event" and asked.time_column:
        raise table.error(f"{option('time_column')} orders a case's rows. Name {_ID_COLUMN} too.")
    roles.label = roles.label if needs.use != "ignored" or asked.tagged else []
    roles.time = roles.time if row == "event" else []
    split = _choose_split(table, roles, asked, needs)
    format = "tokens" if (listed or roles.spread) and asked.format != "chars" else split
    remembered = _reading_to_keep(table, row, roles, asked, format)
    layout = TableLayout(row, roles, table.header, table.width, table.dialect, asked, remembered)
    layout = replace(layout, split="lists" if listed else split, added=table.added)
    if row == "event":
        phase = table.find(LIFECYCLE) if needs.own is None and asked.column is None else []
        clocks, known = _find_clocks(table, roles, asked), needs.own.clock if needs.own else None
        cells_by_clock = (zip(*map(table.cells, clock), strict=False) for clock in clocks)
        units = [times.unit_of(list(map(" ".join, each))) for each in cells_by_clock]
        return replace(layout, clocks=clocks, phase=phase, units=units, known_clock=known)
    if row == "word":
        return layout
    if not (listed or roles.spread or needs.own or asked.verbatim or asked.tagged):
        _refuse_event_rows(table, roles, asked, needs)
    short = any(len(cell.split() if split == "tokens" else cell) == 1 for cell in cells)
    empty = not needs.dictionary and (short or listed or not table.header or bool(needs.own))
    return replace(layout, empty=asked.keep_blank or empty, dictionary=needs.dictionary)


def _row_kind(table: Table, roles: Roles, asked: Reading, needs: Needs, listed: bool) -> _RowKind:
    """Return whether a row is a whole "sequence", an "event" of a log, or a tagged "word".

    `listed` says that the cells of symbols are lists. A table without ids is refused if the model
    reads event logs, and so is one that has both lists and repeated ids for no clear reason.
    """
    if asked.tagged:
        by_row = table.format in ("jsonl", "frame") and not roles.id
        return "sequence" if listed or by_row or _are_aligned(table, roles) else "word"
    own = needs.own
    like_log = needs.format in LOGS or (
        own and own.id_column and (roles.id or table.find(own.column or ""))
    )
    if not roles.id:
        if like_log and not listed and asked.format not in PLAIN and asked.column is None:
            raise table.error(
                f"the model reads event logs, and no column groups these rows. {table.describe()} "
                f"Give {_ID_COLUMN}; or {option('format', 'jsonl')}, with a JSON list on each line."
            )
        return "sequence"
    ids = list(zip(*map(table.filled, roles.id), strict=False))
    cells, name = table.filled(roles.symbols[0]), table.key(roles.symbols[0])
    repeated, given = len(set(ids)) < len(ids), "id" in roles.given
    if table.format == "xes" or (needs.events and not listed):
        return "event"
    if roles.spread or (listed and not repeated):
        return "sequence"
    if listed and not asked.verbatim and not like_log:
        problem = f"ids have several rows, and a cell such as {excerpt(cells[0])} is a list."
        raise table.doubt(f"{problem} Give each case one row, or each event.")
    events, sequences = names.ANY_EVENT.fullmatch(name), names.SEQUENCE.fullmatch(name)
    cases = given or names.CASE.fullmatch(table.key(roles.id[0]))
    grouped = repeated and (events or given or (cases and not sequences))
    if like_log or asked.time_column or grouped:
        return "event"
    whole = are_codes(cells) or sequences or asked.format in PLAIN
    few = 2 * len(set(cells)) <= len(cells)
    return "event" if cases and not whole and (events or few) else "sequence"


def _are_aligned(table: Table, roles: Roles) -> bool:
    """Return whether most input cells have several tokens, and every row as many tags as tokens."""
    columns = (table.cells(role[0]) for role in (roles.symbols, roles.label) if role)
    inputs, *tags = ([len(cell.split()) for cell in column] for column in columns)
    return tags == [inputs] and 2 * sum(count > 1 for count in inputs) > len(inputs)


def _choose_split(table: Table, roles: Roles, asked: Reading, needs: Needs) -> str:
    """Return whether a cell's text is "chars" or "tokens": by flag, by model, or by its looks."""
    if asked.format in PLAIN:
        return str(asked.format)
    if needs.own or asked.tagged:
        aligned = asked.tagged and _are_aligned(table, roles)
        return "tokens" if aligned or (needs.own and needs.own.cuts_strings) else "chars"
    cells = table.filled(roles.symbols[0])
    worded = names.WORDS.fullmatch(table.key(roles.symbols[0])) and " " in "".join(cells)
    return "tokens" if worded or are_codes(cells) else "chars"


def _refuse_event_rows(table: Table, roles: Roles, asked: Reading, needs: Needs) -> None:
    """Refuse a table that seems to be an event log without a column of case ids.

    Its rows would each be read as the letters of an event's name. It seems so if the symbols'
    column repeats a few names, and no format was given that explains those.
    """
    cells, column = table.filled(roles.symbols[0]), roles.symbols[0]
    single = all(len(cell.split()) == 1 for cell in cells)
    meant = asked.format == "chars" or (asked.format == "tokens" and not single)
    if meant or len(roles.symbols) > 1 or are_codes(cells):
        return
    repeated = names.ANY_EVENT.fullmatch(table.key(column)) and len(set(cells)) < len(cells)
    if repeated or (are_event_names(cells) and needs.use != "required"):
        raise table.error(
            f"{table.title(column)} repeats a few names, such as {excerpt(cells[0])}, so a row "
            f"seems to be one event. Name the column of cases with {_ID_COLUMN}. "
            f"{table.describe()} If each name is a sequence, give {option('format', 'chars')}."
        )


def _find_clocks(table: Table, roles: Roles, asked: Reading) -> list[list[int]]:
    """Return the candidates for the time that orders events, each as a list of columns.

    That is the named time, or else up to `_CLOCKS` columns that hold times; an empty `time_column`
    gives none. A date and a time of day together make one candidate. A named time of day beside an
    unnamed date is refused.
    """
    if "time" in roles.given and not roles.time:
        return []
    taken = {*roles.id, *roles.symbols, *roles.label}
    kinds = {
        column: times.kind_of_column(table.key(column), table.filled(column), asked.time_format)
        for column in range(table.width)
        if column not in taken and not names.NOT_OF_EVENTS.search(table.key(column))
    }
    days, hours = ([i for i in kinds if kinds[i] == kind] for kind in ("day", "hour"))
    if len(roles.time) == 1 and (hour := roles.time[0]) in hours and days and not asked.verbatim:
        both = option("time_column", excerpt(f"{table.name(days[0])}+{table.name(hour)}"))
        problem = f"has only the time of day, and {table.title(days[0])} the date. Give {both}."
        raise table.doubt(f"{table.title(hour)} {problem}")
    if roles.time:
        return [roles.time]
    pair = days + hours if len(days) == len(hours) == 1 else []
    clocks = [[column] for column, kind in kinds.items() if kind and column not in pair]
    clocks.sort(key=lambda clock: not names.TIMELIKE.search(table.key(clock[0])))
    return ([pair, *clocks] if pair else clocks)[:_CLOCKS]


def _reading_to_keep(table: Table, row: str, roles: Roles, asked: Reading, split: str) -> Reading:
    """Return the reading options for a model to store: `asked`, with the format and columns found.

    `row` is "event", "sequence" or "word". For a row that is a sequence, the format is `split`:
    "chars" or "tokens". Columns are omitted if they have no names and are in the usual order.
    """
    usual = not table.header and not roles.given and roles.symbols == [0]
    settings: dict[str, Any] = {"format": table.format if table.format in LOGS else "csv"}
    if asked.tagged:
        settings["format"] = "jsonl" if table.format == "jsonl" else "columns"
    elif row == "sequence":
        settings["format"] = split
    for role, setting in role_options(asked.tagged).items():
        columns = [] if usual or (role == "id" and row == "sequence") else getattr(roles, role)
        name = "+".join(map(table.name, columns)) or None
        if role == "symbols" and roles.spread and columns[-1] - columns[0] < len(columns):
            name = f"{columns[0] + 1}-{columns[-1] + 1}"
        if getattr(asked, setting) is None or (role == "id" and not columns):
            settings[setting] = name
    return replace(asked, **settings)
