"""What event logs share, whatever holds them: which column is which, and rows made into cases."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from hankelspan.formats.cells import folded
from hankelspan.formats.ordering import Timeline, Times, Watch, time_like
from hankelspan.formats.records import Document, Record, excerpt
from hankelspan.options.reading import Reading, Recalled

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"  # as XES has them
LIFECYCLE = "lifecycle:transition"
OPTIONS = "id_column", "column", "time_column", "label_column"


class _Names:
    """A table's columns, found in any letter case. Those of a data frame need not be texts."""

    def __init__(self, names: Iterable[Any]) -> None:
        self._names = {name: name for name in names}
        self._folded = {folded(name): name for name in self._names if isinstance(name, str)}

    def find(self, name: Any) -> Any:
        known = name in self._names or not isinstance(name, str) or not name
        return name if known else self._folded.get(folded(name), name)

    def has(self, name: Any) -> bool:
        return self.find(name) in self._names

    def parts(self, name: Any) -> tuple[Any, ...]:
        """`a+b` stands for two columns, unless one is so named."""
        parts = name.split("+") if isinstance(name, str) and not self.has(name) else [name]
        return tuple(map(self.find, parts if all(map(self.has, parts)) else [name]))

    def choose(self, name: Any, standard: str | None) -> Any:
        lapses = name and isinstance(name, Recalled) and not all(map(self.has, self.parts(name)))
        if name is None or lapses:
            return self.find(standard) if self.has(standard) else None
        return self.find(name)


class Columns(NamedTuple):
    """Names as a table has them, or else as they were asked for. Several may make an event."""

    case: str | None
    event: tuple[str, ...]
    time: str | None
    label: str | None

    @classmethod
    def among(cls, names: Iterable[Any], reading: Reading) -> "Columns":
        """XES's names stand in for those not given, and for a model's that the table lacks."""
        table = _Names(names)
        case = table.choose(reading.id_column, CASE)
        event = table.choose(reading.column, ACTIVITY)
        standard = case is not None and case != table.find(reading.id_column)
        time = table.choose(reading.time_column, TIME if standard else None)
        label = table.find(reading.label_column)
        if label and not table.has(label) and table.has(f"case:{label}"):
            label = table.find(f"case:{label}")
        parts = () if event is None else table.parts(event)
        return cls(case, parts, None if time == "" else time, label)

    def names(self) -> list[str]:
        return [
            name for name in (self.case, *self.event, self.time, self.label) if name is not None
        ]

    def flag(self, name: str) -> str:
        flags = {self.label: "--label-column", self.time: "--time-column", self.case: "--id-column"}
        return flags.get(name, "--column")


class Cases:
    """Rows, gathered by case. Cases keep the order in which they first appear."""

    def __init__(self, document: Document, columns: Columns) -> None:
        self._document, self._columns = document, columns
        self._timeline = None if columns.time is None else Timeline(document)
        ordered = self._timeline or document.reading.time_column == ""
        self._watches: dict[str, Watch] | None = {} if ordered else None
        self._phases: set[str] = set()
        self._times: dict[Any, Times] = {}
        self._labels: dict[Any, str] = {}
        self.events: dict[Any, tuple[int, list[Any]]] = {}

    def add(self, number: int, case: Any, event: Any, row: dict[str, Any]) -> None:
        """`row` has the cells of the time and the label, and any others that may be looked at."""
        self.events.setdefault(case, (number, []))[1].append(event)
        columns = self._columns
        if self._timeline and columns.time is not None:
            now = self._timeline.read(number, row[columns.time])
            day_first, month_first = self._times.setdefault(case, ([], []))
            day_first.append(now.day_first)
            month_first.append(now.month_first)
        if self._watches is None:
            others = {n: c for n, c in row.items() if n not in columns.names()}
            self._watches = {name: Watch(name) for name in time_like(others)}
        for name, watch in self._watches.items():
            watch.see(number, case, row.get(name))
        if columns.label is not None and (label := row[columns.label]) not in ("", None):
            self._label(number, case, label)
        if isinstance(phase := row.get(LIFECYCLE), str) and phase:
            self._phases.add(phase)

    def records(self) -> list[Record]:
        """A record's symbols are the events as they were given."""
        found = [events for _, events in self.events.values()]
        if self._timeline:
            found = self._timeline.ordered(list(zip(found, self._times.values(), strict=True)))
        self._note_setback()
        note_phases(self._document, self._phases, self._columns.event)
        return [
            Record(number, events, str(case), self._label_of(number, case))
            for (case, (number, _)), events in zip(self.events.items(), found, strict=True)
        ]

    def _label(self, number: int, case: Any, label: str) -> None:
        if (first := self._labels.setdefault(case, label)) != label:
            raise self._document.error(
                number,
                f"the case {excerpt(case)} has both {excerpt(first)} and {excerpt(label)} in "
                f"{self._columns.label!r}. A case takes one label; check --label-column.",
            )

    def _label_of(self, number: int, case: Any) -> str | None:
        if self._columns.label is not None and case not in self._labels:
            problem = f"the case {excerpt(case)} has nothing in {self._columns.label!r}."
            raise self._document.error(number, f"{problem} Give it a label, or remove it.")
        return self._labels.get(case)

    def _note_setback(self) -> None:
        """A column that never changes within a case, such as its deadline, says nothing."""
        watch = next((watch for watch in (self._watches or {}).values() if watch.varies), None)
        if watch and (setback := watch.setback()):
            self._document.note(
                setback[0],
                f"the case {excerpt(setback[1])} goes back in time. Rows are read in their order; "
                f"to order them by time, give --time-column {excerpt(watch.name)}.",
            )


def note_phases(document: Document, phases: Iterable[str], event: Sequence[str]) -> None:
    kinds = sorted({phase.lower() for phase in phases})
    if len(kinds) > 1 and LIFECYCLE not in event:
        document.notes.append(
            f"{document.name}: an activity is a symbol at each of its transitions, such as "
            f"{excerpt(kinds[0])} and {excerpt(kinds[-1])}. To tell them apart, give --column "
            f"{excerpt('+'.join([*event, LIFECYCLE]))}."
        )
