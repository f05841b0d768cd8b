"""Give a table's columns their roles: by flag, by a model's memory, by usual name, by position."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import pairwise

from hankelspan.errors import option
from hankelspan.formats.records import Needs
from hankelspan.formats.tables import names
from hankelspan.formats.tables.cells import are_lists, folded, text_of
from hankelspan.formats.tables.headers import NUMBERS
from hankelspan.formats.tables.table import ACTIVITY, CASE, TIME, Table
from hankelspan.options.reading import Reading

_CONLL_2003 = ["word", "pos", "chunk", "ner"]


@dataclass
class Roles:
    """Each role's columns, counted from 0. Several are joined into one value, unless the symbols
    are `spread`, one in each. `given` lists the roles that a flag or a model has named."""

    id: list[int] = field(default_factory=list)
    symbols: list[int] = field(default_factory=list)
    label: list[int] = field(default_factory=list)
    time: list[int] = field(default_factory=list)
    spread: bool = False
    given: list[str] = field(default_factory=list)


def options_of(tagged: bool) -> dict[str, str]:
    """The field of `Reading` that names each role."""
    if tagged:
        return {"id": "id_column", "symbols": "input_column", "label": "column"}
    return {"id": "id_column", "symbols": "column", "label": "label_column", "time": "time_column"}


def find_roles(table: Table, asked: Reading, needs: Needs) -> Roles:
    """The one place where columns are chosen. Refuses a table that leaves the choice open."""
    search = _Search(table, asked, needs)
    search.take_given()
    search.take_usual()
    search.take_by_position()
    roles = search.roles
    if len({*roles.symbols, *roles.label, *roles.id}) < len(roles.symbols + roles.label + roles.id):
        raise table.error("one column is named for two purposes.")
    return roles


class _Search:
    def __init__(self, table: Table, asked: Reading, needs: Needs) -> None:
        self._table, self._asked, self._needs = table, asked, needs
        self.roles, self._options = Roles(), options_of(asked.tagged)
        self._flags = {role: option(setting) for role, setting in self._options.items()}

    def take_given(self) -> None:
        """A flag must name a column, unless it is that of labels which are yet to be added."""
        table, roles, recalled = self._table, self.roles, self._recalled()
        for role, setting in self._options.items():
            asked = getattr(self._asked, setting)
            if (name := recalled.get(role) if asked is None else asked) is None:
                continue
            places = self._places(name, role) if name else []
            if name and not places and (role, self._needs.use) != ("label", "ignored"):
                raise table.error(f"{self._flags[role]} is {name!r}. {table.listed()}.")
            setattr(roles, role, places)
            roles.given.append(role)
            if role == "symbols" and not table.places(name):
                roles.spread = bool(re.fullmatch(r"\d+-\d*", name))

    def _recalled(self) -> dict[str, str]:
        """A model's columns lapse where a file lacks them. Their numbers lapse all together where
        the file is too plain to be laid out as the model's corpus was."""
        table, own = self._table, self._needs.own or Reading()
        named = {
            role: name for role, o in self._options.items() if (name := getattr(own, o)) is not None
        }
        found = {role: name for role, name in named.items() if not name or self._places(name, role)}
        if table.width <= 2 and (
            found != named or table.header or not table.filled(table.width - 1)
        ):
            return {r: n for r, n in found.items() if table.places(n) or not NUMBERS.fullmatch(n)}
        return found

    def _places(self, name: str, role: str) -> list[int]:
        """`a+b` stands for two columns, unless one is so named; `2-5` and `2-` for a range."""
        table = self._table
        spellings = [f"case:{name}", name] if role in ("id", "label") else [name]
        for found in filter(None, map(table.places, spellings)):
            if len(found) > 1:
                raise table.error(
                    f"two columns are named {name!r}. Rename one, or give its number."
                )
            return found
        unnamed = self._asked.tagged and not table.header
        if unnamed and table.width == 4 and folded(name) in _CONLL_2003:
            return [_CONLL_2003.index(folded(name))]
        if (match := NUMBERS.fullmatch(name)) and match[1]:
            first, last = int(match[1]), int(match[3] or table.width) if match[2] else int(match[1])
            return list(range(first - 1, last)) if 0 < first <= last <= table.width else []
        parts = [self._places(part, role) for part in name.split("+")] if "+" in name else [[]]
        return [place for part in parts for place in part] if all(parts) else []

    def take_usual(self) -> None:
        table, roles, needs = self._table, self.roles, self._needs
        if self._open("id") and self._asked.tagged:
            vague = [place for place in self._named(names.DOCUMENT) if self._has_runs(place)]
            listed = any(are_lists(table.column(place)) for place in self._named(names.INPUT))
            roles.id = [] if listed else self._named(names.SENTENCE) + vague
        elif self._open("id"):
            roles.id = (table.places(CASE) or self._named(names.CASE) or self._named(names.ROW))[:1]
            roles.id = [place for place in roles.id if place not in roles.symbols + roles.label]
        if self._open("symbols"):
            kinds = [names.SEQUENCE, names.EVENT, names.EVENT_CODE]
            if roles.id and len(set(ids := table.column(roles.id[0]))) < len(ids):
                kinds = kinds[1:] + kinds[:1]
            found = next(
                filter(None, map(self._named, [names.INPUT] if self._asked.tagged else kinds)), []
            )
            found = [p for p in table.places(ACTIVITY) if p in self._free()] or found
            roles.symbols = self._only(found, "symbols") if found else []
        if self._open("label") and needs.labels:
            found = self._named(names.TAG if self._asked.tagged else names.LABEL)
            plain = [p for p in found if names.PLAIN_LABEL.fullmatch(self._usual_name(p))]
            known = [p for p in found if needs.labels.recognises_most(table.filled(p))]
            if needs.use == "optional" or not self._asked.tagged:
                found = plain or known or found * (needs.use != "optional")
            found = known if self._asked.tagged and known else found
            if found and (len(found) == 1 or needs.use != "ignored" or self._asked.tagged):
                roles.label = self._only(found, "label")
        if self._open("time") and not self._asked.tagged:
            roles.time = table.places(TIME)

    def take_by_position(self) -> None:
        table, roles, labels, use = self._table, self.roles, self._needs.labels, self._needs.use
        free = [place for place in self._free() if table.filled(place) or table.header or place < 2]
        wants_label = labels is not None and self._open("label") and not roles.label
        if not roles.symbols:
            if wants_label and len(free) == 2 and self._label_stands_first(*free):
                roles.label = [free.pop(0)]
            elif len(free) == 2 and self._id_stands_first(*free):
                roles.id = [free.pop(0)]
            roles.symbols = self._first_symbols(free, wants_label and not roles.label)
            free = [place for place in free if place not in roles.symbols]
        if labels and wants_label and not roles.label:
            known = [place for place in free if labels.recognises_most(table.filled(place))]
            if self._asked.tagged and use == "ignored":
                roles.label = known[-1:] or free * (table.width == 2)
            elif use == "required":
                last = self._asked.tagged and not table.header
                roles.label = self._only(free[-1:] if last else free, "label")
            elif (
                len(free) == 1 and not table.header and (known or labels.fits(table.filled(*free)))
            ):
                roles.label = free

    def _first_symbols(self, free: list[int], beside_label: bool) -> list[int]:
        table, labels = self._table, self._needs.labels
        if self._asked.tagged and not table.header and free:
            column = table.column(free[0])
            numbered = sum(cell[-1:].isdigit() for cell in column) > 0.7 * len(column)
            ids = numbered or (len(column) > 5 and self._has_runs(free[0]))
            if table.width > 2 and free[1:] and ids:
                raise table.error(
                    f"column {free[0] + 1} seems to hold ids. Number the column of inputs, as in "
                    f"{option('input_column', free[1] + 1)}, and any that groups rows with "
                    f"{option('id_column')}."
                )
            return free[:1]
        if len(free) == 2 and beside_label and labels:
            fits = self._needs.use != "optional" or labels.fits(table.filled(free[1]))
            plain = fits and not (self._asked.tagged and table.width > 2)
            return free[:1] if plain else self._only(free, "symbols")
        columns = [table.filled(place) for place in free]
        short = all(len(cell) == 1 for column in columns for cell in column)
        coded = all(2 * len(set(c)) <= len(c) and " " not in "".join(c) for c in columns)
        alike = len({re.sub(r"\d+", "", table.name(place)) for place in free}) == 1
        if len(free) > 2 and not beside_label and self.roles.label and alike and (short or coded):
            self.roles.spread = True
            return free
        return self._only(free, "symbols")

    def _label_stands_first(self, first: int, second: int) -> bool:
        labels = self._needs.labels
        columns = [self._table.filled(first), self._table.filled(second)]
        assert labels
        known = list(map(labels.recognises_most, columns))
        if known[0] != known[1] or self._asked.tagged:
            return known[0] and not known[1] and bool(columns[1])
        distinct = 2 * len(set(columns[1])) > len(columns[1]) and not labels.dictionary
        few = 4 * len(set(columns[0])) <= len(columns[0])
        return distinct and few and labels.fits(columns[0]) and not labels.fits(columns[1])

    def _id_stands_first(self, first: int, second: int) -> bool:
        """Whether a model knows the symbols of the second column, and not those of the first."""
        ids, known = (list(map(self._needs.knows, self._table.filled(p))) for p in (first, second))
        return not (self.roles.id or self._asked.tagged or any(ids)) and 2 * sum(known) > len(known)

    def _open(self, role: str) -> bool:
        return role not in self.roles.given

    def _free(self) -> list[int]:
        """The columns without a role. R and pandas write an index, which has no name."""
        table, roles = self._table, self.roles
        taken = {*roles.id, *roles.symbols, *roles.label, *roles.time}
        places = (place for place in range(table.width - table.added) if place not in taken)
        unnamed = re.compile(r"|unnamed: \d+|__index_level_\d+__")
        return [
            p for p in places if not (table.header and unnamed.fullmatch(folded(table.header[p])))
        ]

    def _usual_name(self, place: int) -> str:
        return folded(self._table.header[place]).removeprefix("case:")

    def _named(self, pattern: re.Pattern[str]) -> list[int]:
        table = self._table
        places = (
            [*self._free(), *range(table.width - table.added, table.width)] if table.header else []
        )
        return [place for place in places if pattern.fullmatch(self._usual_name(place))]

    def _has_runs(self, place: int) -> bool:
        """A vague name may number words, so its values must come in runs."""
        cells = [text_of(cells[place]) for _, cells in self._table.opening]
        return (
            any(cells) and 3 * sum(b in (a, "") for a, b in pairwise(cells)) >= len(cells) - 1 > 0
        )

    def _only(self, places: list[int], role: str) -> list[int]:
        if len(places) == 1:
            return places
        table, labels, flags = self._table, self._needs.labels, self._flags
        what = "inputs" if self._asked.tagged else "symbols"
        if role == "label" and labels:
            what = f"{labels.noun}s"
        problem = f"no column is plainly the {what}"
        if 1 < len(places) < min(table.width, 5):
            problem = f"{' and '.join(map(table.title, places))} could each be the {what}"
        advice = f"Name that column with {flags[role]}"
        if role == "symbols" and self._needs.use == "required" and labels and not self.roles.label:
            advice += f", and that of the {labels.noun}s with {flags['label']}"
        if role == "symbols" and not (self.roles.id or self._asked.tagged):
            advice += (
                f"; if a row is one event, name the column of cases with {option('id_column')}"
            )
            if not table.header:
                advice += (
                    f"; if each line is one sequence, give {option('format', 'chars')} or tokens"
                )
        raise table.error(f"{problem}. {table.listed()}. {advice}.")
