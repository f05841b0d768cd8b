"""What a table's rows are, and how its cells become symbols. The first rows settle that for all."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

from hankelspan.errors import option
from hankelspan.formats.records import VERBATIM, Needs, excerpt
from hankelspan.formats.tables import names, times
from hankelspan.formats.tables.cells import are_codes, are_event_names, are_lists, folded
from hankelspan.formats.tables.dialects import Dialect
from hankelspan.formats.tables.roles import Roles, find_roles, options_of
from hankelspan.formats.tables.table import LIFECYCLE, Table
from hankelspan.options.reading import LOGS, PLAIN, Reading

_TIMES = 3  # columns that are tried as the time, where none is named


@dataclass(frozen=True)
class TableLayout:
    """How the rows of one table are read.

    row: Whether a row is one event of a case, a whole sequence, or one word of tagged text.
    split: How a cell becomes a sequence: "chars", "tokens" or "lists".
    clocks: The columns of each time that may order the events. Unless `roles` has it as its time,
        it was only found, and the rows' own order may stand.
    phase: The column of lifecycle transitions, which join the symbols if there are several.
    empty: Whether an empty cell is the empty sequence, and not a missing one.
    reading: As it was asked for.
    added: How many of the last columns come from the names of folders.
    remembered: What a model keeps, to read the same columns later.
    """

    row: Literal["event", "sequence", "word"]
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

    @property
    def columns(self) -> dict[str, str]:
        """The name of each role's column, for a summary."""
        options = options_of(self.reading.tagged)
        found = {role: getattr(self.remembered, setting) for role, setting in options.items()}
        return {role: name for role, name in found.items() if name} or {
            role: "+".join(str(place + 1) for place in places)
            for role in options
            if (places := getattr(self.roles, role))
        }

    def adapted(self, table: Table, needs: Needs) -> TableLayout:
        """For a later part of the table, whose columns may stand elsewhere or be named
        otherwise."""
        alike = list(map(folded, table.header)) == list(map(folded, self.header))
        if alike and table.width == self.width:
            return self
        roles = find_roles(table, self.reading, replace(needs, own=self.remembered))
        if self.row == "event" and not roles.id:
            raise table.error(f"no column groups the rows, as in the first file. {table.listed()}.")
        clocks = [
            [p for i in clock for p in table.places(self.header[i] if self.header else "")]
            for clock in self.clocks
        ]
        if self.roles.time:
            if not roles.time:
                raise table.error(f"no column has times, as in the first file. {table.listed()}.")
            clocks = [roles.time]
        roles.time = roles.time if self.roles.time else []
        roles.label = roles.label if needs.use != "ignored" or self.reading.tagged else []
        phase = table.places(LIFECYCLE) * bool(self.phase)
        return replace(
            self, roles=roles, header=table.header, width=table.width, clocks=clocks, phase=phase
        )


def find_layout(table: Table, asked: Reading, needs: Needs) -> TableLayout:
    roles = find_roles(table, asked, needs)
    cells = table.column(roles.symbols[0])
    listed = are_lists(cells) and not roles.spread
    row = _row_kind(table, roles, asked, needs, listed)
    if row != "event" and asked.time_column:
        raise table.error(
            f"{option('time_column')} orders the rows of a case. Name {option('id_column')} too."
        )
    if needs.use == "ignored" and not asked.tagged:
        roles = replace(roles, label=[])
    roles = replace(roles, time=roles.time * (row == "event"))
    split = _split(table, roles, asked, needs, cells)
    shape = table.header, table.width, table.dialect
    cut = "lists" if listed else split
    layout = TableLayout(row, roles, *shape, asked, asked, cut, added=table.added)
    if row == "event":
        fresh = needs.own is None and asked.column is None
        phase = table.places(LIFECYCLE) if fresh else []
        layout = replace(layout, clocks=_clocks(table, roles, asked), phase=phase)
    elif row == "sequence":
        if not (listed or roles.spread or needs.own or asked.verbatim or asked.tagged):
            _refuse_event_rows(table, roles, asked, needs)
        dictionary = bool(needs.labels and needs.labels.dictionary)
        natural = any(len(cell.split() if split == "tokens" else cell) == 1 for cell in cells)
        natural = not dictionary and (natural or listed or not table.header or bool(needs.own))
        layout = replace(layout, empty=asked.keep_blank or natural, dictionary=dictionary)
    format = "tokens" if (listed or roles.spread) and asked.format != "chars" else split
    return replace(layout, remembered=_remembered(table, layout, format))


def _row_kind(
    table: Table, roles: Roles, asked: Reading, needs: Needs, listed: bool
) -> Literal["event", "sequence", "word"]:
    if asked.tagged:
        by_row = table.format in ("jsonl", "frame") and not roles.id
        return "sequence" if listed or by_row or _are_aligned(table, roles) else "word"
    of_log = bool(needs.own and (needs.own.format in LOGS or (needs.own.id_column and roles.id)))
    if not roles.id:
        if of_log and not listed and asked.format not in PLAIN and asked.column is None:
            raise table.error(
                f"the model reads event logs, and no column groups these rows. {table.listed()}. "
                f"Give {option('id_column')}; or {option('format', 'jsonl')}, with each "
                "sequence as a JSON list on a line."
            )
        return "sequence"
    ids = list(zip(*map(table.filled, roles.id), strict=False))
    cells = table.filled(roles.symbols[0])
    name, repeated = folded(table.name(roles.symbols[0])), len(set(ids)) < len(ids)
    if table.format == "xes":
        return "event"
    if roles.spread or (listed and not repeated):
        return "sequence"
    if listed and not asked.verbatim and not of_log:
        problem = f"ids have several rows, and a cell such as {excerpt(cells[0])} is a list."
        raise table.error(f"{problem} Give each case one row, or each event. {VERBATIM}")
    eventlike = names.EVENT.fullmatch(name) or names.EVENT_CODE.fullmatch(name)
    of_cases = "id" in roles.given or names.CASE.fullmatch(folded(table.name(roles.id[0])))
    sequences = names.SEQUENCE.fullmatch(name)
    grouped = of_cases and ("id" in roles.given or not sequences)
    if of_log or asked.time_column or (repeated and (eventlike or grouped)):
        return "event"
    whole = are_codes(cells) or sequences or asked.format in PLAIN
    few = 2 * len(set(cells)) <= len(cells)
    return "event" if of_cases and not whole and (eventlike or few) else "sequence"


def _are_aligned(table: Table, roles: Roles) -> bool:
    """Whether most inputs are several tokens, and each has as many tags beside it."""
    columns = (table.column(own[0]) for own in (roles.symbols, roles.label) if own)
    inputs, *tags = ([len(cell.split()) for cell in column] for column in columns)
    return tags == [inputs] and 2 * sum(count > 1 for count in inputs) > len(inputs)


def _split(table: Table, roles: Roles, asked: Reading, needs: Needs, cells: list[str]) -> str:
    if asked.tagged:
        worded = _are_aligned(table, roles) or (needs.own and needs.own.cuts_strings)
        return "tokens" if worded else "chars"
    for format in (asked.format, needs.own and needs.own.format):
        if format in PLAIN:
            return str(format)
    if needs.own:
        return "tokens" if needs.own.cuts_strings else "chars"
    worded = names.WORDS.fullmatch(folded(table.name(roles.symbols[0]))) and " " in "".join(cells)
    return "tokens" if worded or are_codes(list(filter(None, cells))) else "chars"


def _refuse_event_rows(table: Table, roles: Roles, asked: Reading, needs: Needs) -> None:
    """Each row of a log would become a sequence of the letters of its event's name."""
    cells, name = table.filled(roles.symbols[0]), folded(table.name(roles.symbols[0]))
    named = names.EVENT.fullmatch(name) or names.EVENT_CODE.fullmatch(name)
    single = all(len(cell.split()) == 1 for cell in cells)
    split = asked.format == "chars" or (asked.format == "tokens" and not single)
    if split or len(roles.symbols) > 1 or are_codes(cells):
        return
    repeated = named and len(set(cells)) < len(cells)
    if repeated or (are_event_names(cells) and needs.use != "required"):
        raise table.error(
            f"{table.title(roles.symbols[0])} repeats a few names, such as {excerpt(cells[0])}, so "
            "a row seems to be one event. Name the column that groups rows into cases with "
            f"{option('id_column')}. {table.listed()}. If each name is a sequence of letters, give "
            f"{option('format', 'chars')}."
        )


def _clocks(table: Table, roles: Roles, asked: Reading) -> list[list[int]]:
    """The time that was named, or else the few columns that hold times. A date in one column and
    a time of day in another make one."""
    if "time" in roles.given and not roles.time:
        return []
    taken = {*roles.id, *roles.symbols, *roles.label}
    kinds = {
        place: times.kind_of_column(
            folded(table.name(place)), table.filled(place), asked.time_format
        )
        for place in range(table.width)
        if place not in taken and not names.NOT_OF_EVENTS.search(folded(table.name(place)))
    }
    days, hours = ([place for place in kinds if kinds[place] == kind] for kind in ("day", "hour"))
    if roles.time:
        if roles.time[0] in hours and len(roles.time) == 1 and days and not asked.verbatim:
            both = f"{table.name(days[0])}+{table.name(roles.time[0])}"
            raise table.error(
                f"{table.title(roles.time[0])} has only the time of day, and "
                f"{table.title(days[0])} the date. Give "
                f"{option('time_column', excerpt(both))}. {VERBATIM}"
            )
        return [roles.time]
    pair = days + hours if len(days) == len(hours) == 1 else []
    found = [[place] for place, kind in kinds.items() if kind and place not in pair]
    found.sort(key=lambda clock: not names.TIMELIKE.search(folded(table.name(clock[0]))))
    return ([pair] * bool(pair) + found)[:_TIMES]


def _remembered(table: Table, layout: TableLayout, split: str) -> Reading:
    """Without a header, only the columns that a flag has named or that stand in unusual places."""
    asked, roles = layout.reading, layout.roles
    usual = not table.header and not roles.given and roles.symbols == [0]
    columns: dict[str, str | None] = {}
    for role, setting in options_of(asked.tagged).items():
        groups = layout.row == "event" or "id" in roles.given or asked.tagged
        unused = usual or (role == "id" and (layout.row == "sequence" or not groups))
        places = [] if unused else getattr(roles, role)
        found = "+".join(map(table.name, places)) or None
        if role == "symbols" and roles.spread and places[-1] - places[0] < len(places):
            found = f"{places[0] + 1}-{places[-1] + 1}"
        given = getattr(asked, setting)
        columns[setting] = found if given is None or (role == "id" and not places) else given
    if asked.tagged:
        format = "jsonl" if table.format == "jsonl" else "columns"
    elif layout.row == "sequence":
        format = split
    else:
        format = table.format if table.format in LOGS else "csv"
    return replace(asked, format=format, **columns)  # type: ignore[arg-type]
