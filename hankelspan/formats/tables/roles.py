"""Give a table's columns their roles: by flag, by a model's memory, by usual name, by position."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from hankelspan.errors import option
from hankelspan.formats.records import Labels, Needs
from hankelspan.formats.tables import names
from hankelspan.formats.tables.cells import are_lists, fold, text_of
from hankelspan.formats.tables.headers import NUMBERS
from hankelspan.formats.tables.table import ACTIVITY, CASE, TIME, Table
from hankelspan.options.reading import Reading

_CONLL_2003 = ["word", "pos", "chunk", "ner"]
_INDEX = re.compile(r"|unnamed: \d+|__index_level_\d+__")  # as R and pandas head their row names


@dataclass
class Roles:
    """Each role's columns, counted from 0. Several are joined into one value."""

    id: list[int] = field(default_factory=list)
    symbols: list[int] = field(default_factory=list)
    label: list[int] = field(default_factory=list)
    time: list[int] = field(default_factory=list)
    spread: bool = False  # each column of `symbols` holds one symbol instead
    given: list[str] = field(default_factory=list)  # the roles that a flag or a model has named


def role_options(tagged: bool) -> dict[str, str]:
    """Map each role of a column (id, symbols, label, time) to the `Reading` field that names it.

    In `tagged` text the symbols are the inputs, the label is the tag, and there is no time.
    """
    if tagged:
        return {"id": "id_column", "symbols": "input_column", "label": "column"}
    return {"id": "id_column", "symbols": "column", "label": "label_column", "time": "time_column"}


def find_roles(table: Table, asked: Reading, needs: Needs) -> Roles:
    """Choose the columns of ids, symbols, labels and times, or refuse an ambiguous table."""
    finder = _RoleFinder(table, needs, asked.tagged, roles := Roles())
    finder.take_given(asked)
    finder.take_usual()
    finder.take_by_position()
    if len(set(columns := roles.symbols + roles.label + roles.id)) < len(columns):
        raise table.error("one column is named for two purposes.")
    return roles


@dataclass
class _RoleFinder:
    """Fills in `roles`, in the steps that `find_roles` takes."""

    table: Table
    needs: Needs
    tagged: bool
    roles: Roles

    def take_given(self, asked: Reading) -> None:
        """Record in `roles` the columns that the user named in the options `asked`.

        A role that is not named there gets the column that the model was trained from. A named
        column that the table lacks is refused, unless it is for labels that the job ignores.
        """
        table, roles, remembered = self.table, self.roles, self._remembered()
        for role, setting in role_options(self.tagged).items():
            name = getattr(asked, setting)
            if (name := remembered.get(role) if name is None else name) is None:
                continue
            columns = self._resolve(name, role) if name else []
            if name and not columns and (role, self.needs.use) != ("label", "ignored"):
                raise table.error(f"{option(setting)} is {name!r}. {table.describe()}")
            setattr(roles, role, columns)
            roles.given.append(role)
            if role == "symbols" and not table.find(name):
                roles.spread = bool(re.fullmatch(r"\d+-\d*", name))

    def _remembered(self) -> dict[str, str]:
        """Return the columns that the model was trained from and this table has too, by role.

        Columns known only by number are all dropped if the table has at most two, unless it is laid
        out like the model's corpus.
        """
        table, options = self.table, role_options(self.tagged).items()
        named = {r: n for r, o in options if (n := getattr(self.needs.own, o, None)) is not None}
        kept = {role: name for role, name in named.items() if not name or self._resolve(name, role)}
        alike = kept == named and not table.header and table.filled(table.width - 1)
        if table.width > 2 or alike:
            return kept
        return {r: n for r, n in kept.items() if table.find(n) or not NUMBERS.fullmatch(n)}

    def _resolve(self, name: str, role: str) -> list[int]:
        """Return the columns meant by a name, a number, `a+b`, `2-5` or `2-`, or [] if absent.

        Numbers count from 1, and the result from 0. Four tagged columns without a header have
        CoNLL-2003's names. If `role` is "id" or "label", a column `case:name` is preferred. A name
        that two columns have is refused.
        """
        table = self.table
        prefixed = table.find(f"case:{name}") if role in ("id", "label") else []
        if columns := prefixed or table.find(name):
            if len(columns) > 1:
                raise table.error(f"two columns are named {name!r}. Rename one, or number it.")
            return columns
        if self.tagged and not table.header and table.width == 4 and fold(name) in _CONLL_2003:
            return [_CONLL_2003.index(fold(name))]
        if (match := NUMBERS.fullmatch(name)) and match[1]:
            first, last = int(match[1]), int(match[3] or table.width) if match[2] else int(match[1])
            return list(range(first - 1, last)) if 0 < first <= last <= table.width else []
        parts = [self._resolve(part, role) for part in name.split("+")] if "+" in name else [[]]
        return [column for part in parts for column in part] if all(parts) else []

    def take_usual(self) -> None:
        """Assign columns to the roles that the user left open, by conventional header names.

        The roles are id, symbols, label and time. The choices are stored in `roles`. Several
        equally likely columns of symbols, or of labels that the job uses, are refused.
        """
        table, roles, needs, tagged = self.table, self.roles, self.needs, self.tagged
        if "id" not in roles.given and tagged:
            vague = [column for column in self._named(names.DOCUMENT) if self._has_runs(column)]
            listed = any(are_lists(table.cells(column)) for column in self._named(names.INPUT))
            roles.id = [] if listed else self._named(names.SENTENCE) + vague
        elif "id" not in roles.given:
            roles.id = (table.find(CASE) or self._named(names.CASE) or self._named(names.ROW))[:1]
            roles.id = [column for column in roles.id if column not in roles.symbols + roles.label]
        if "symbols" not in roles.given:
            kinds = [names.SEQUENCE, names.EVENT, names.EVENT_CODE]
            if roles.id and len(set(ids := table.cells(roles.id[0]))) < len(ids):
                kinds = kinds[1:] + kinds[:1]
            usual = next(filter(None, map(self._named, [names.INPUT] if tagged else kinds)), [])
            usual = [column for column in table.find(ACTIVITY) if column in self._free()] or usual
            roles.symbols = self._only(usual, "symbols") if usual else []
        if "label" not in roles.given and needs.labels:
            usual = self._named(names.TAG if tagged else names.LABEL)
            plain = [column for column in self._named(names.PLAIN_LABEL) if column in usual]
            known = [i for i in usual if needs.labels.recognises_most(table.filled(i))]
            if needs.use == "optional" or not tagged:
                usual = plain or known or ([] if needs.use == "optional" else usual)
            usual = known if tagged and known else usual
            if usual and (len(usual) == 1 or needs.use != "ignored" or tagged):
                roles.label = self._only(usual, "label")
        if "time" not in roles.given and not tagged:
            roles.time = table.find(TIME)

    def take_by_position(self) -> None:
        """Guess the symbol and label columns from their order and content; set them in `roles`.

        Roles that an option or a header name has already assigned are kept. The first of two
        columns may be taken as ids instead. If the symbols or required labels cannot be told, the
        table is refused.
        """
        table, roles, use = self.table, self.roles, self.needs.use
        free = [i for i in self._free() if table.filled(i) or table.header or i < 2]
        labels = None if "label" in roles.given or roles.label else self.needs.labels
        if not roles.symbols:
            if labels and len(free) == 2 and self._label_is_first(labels, *map(table.filled, free)):
                roles.label, labels = [free.pop(0)], None
            elif len(free) == 2 and self._id_is_first(*map(table.filled, free)):
                roles.id = [free.pop(0)]
            roles.symbols = self._choose_symbols(free, labels)
            free = [column for column in free if column not in roles.symbols]
        if labels is None:
            return
        known = [column for column in free if labels.recognises_most(table.filled(column))]
        if self.tagged and use == "ignored":
            roles.label = known[-1:] or (free if table.width == 2 else [])
        elif use == "required":
            last = self.tagged and not table.header
            roles.label = self._only(free[-1:] if last else free, "label")
        elif len(free) == 1 and not table.header and (known or labels.fits(table.filled(*free))):
            roles.label = free

    def _choose_symbols(self, free: list[int], labels: Labels | None) -> list[int]:
        """Return which of the unassigned columns `free` hold symbols; refuse an ambiguous table.

        `labels` is given if one of those columns must be left for labels. If a sequence is spread
        over the columns, one symbol in each, all are returned and `roles.spread` is set.
        """
        table = self.table
        if self.tagged and not table.header and free:
            cells = table.cells(free[0])
            numbered = sum(cell[-1:].isdigit() for cell in cells) > 0.7 * len(cells)
            ids = numbered or (len(cells) > 5 and self._has_runs(free[0]))
            if table.width > 2 and free[1:] and ids:
                inputs, groups = option("input_column", free[1] + 1), option("id_column")
                advice = f"Name the inputs, as in {inputs}, and any ids of sentences with {groups}."
                raise table.error(f"column {free[0] + 1} seems to hold ids. {advice}")
            return free[:1]
        if len(free) == 2 and labels:
            fits = self.needs.use != "optional" or labels.fits(table.filled(free[1]))
            plain = fits and not (self.tagged and table.width > 2)
            return self._only(free[:1] if plain else free, "symbols")
        columns = list(map(table.filled, free))
        short = all(len(cell) == 1 for column in columns for cell in column)
        coded = all(2 * len(set(c)) <= len(c) and " " not in "".join(c) for c in columns)
        alike = len({re.sub(r"\d+", "", table.name(column)) for column in free}) == 1
        if len(free) > 2 and self.roles.label and alike and (short or coded):
            self.roles.spread = True
            return free
        return self._only(free, "symbols")

    def _label_is_first(self, labels: Labels, first: list[str], second: list[str]) -> bool:
        """Return whether the first of two columns holds the labels, and the second the symbols."""
        known = labels.recognises_most(first), labels.recognises_most(second)
        if known[0] != known[1] or self.tagged:
            return known[0] and not known[1] and bool(second)
        distinct = 2 * len(set(second)) > len(second) and not labels.dictionary
        few = 4 * len(set(first)) <= len(first)
        return distinct and few and labels.fits(first) and not labels.fits(second)

    def _id_is_first(self, first: list[str], second: list[str]) -> bool:
        """Return whether the first of two columns holds ids, judging by their cells.

        It does if a model knows the symbols of most cells in the `second`, and of none in the
        `first`.
        """
        known = 2 * sum(map(self.needs.knows, second)) > len(second)
        return known and not (self.roles.id or self.tagged or any(map(self.needs.knows, first)))

    def _free(self) -> list[int]:
        """Return the indices of the columns with no role (id, symbols, label or time) yet.

        Row-index columns are left out, and so are those that come from `key=value` folder names.
        """
        table, roles = self.table, self.roles
        taken = {*roles.id, *roles.symbols, *roles.label, *roles.time}
        taken |= {i for i, name in enumerate(table.header) if _INDEX.fullmatch(fold(name))}
        return [column for column in range(table.width - table.added) if column not in taken]

    def _named(self, pattern: re.Pattern[str]) -> list[int]:
        """Return the indices of the columns with no role whose headers match `pattern`.

        Columns that come from `key=value` folder names are candidates even if they have a role.
        """
        table, keys = self.table, [fold(name).removeprefix("case:") for name in self.table.header]
        columns = [*self._free(), *range(table.width - table.added, table.width)]
        return [column for column in columns if keys and pattern.fullmatch(keys[column])]

    def _has_runs(self, column: int) -> bool:
        """Return whether a column looks like sentence ids, which repeat in consecutive rows.

        In the first rows, a third or more of its cells must be empty or equal the one above. That
        rules out a column that numbers the words of each sentence.
        """
        cells = [text_of(cells[column]) for _, cells in self.table.opening]
        repeats = sum(cell in (above, "") for above, cell in pairwise(cells))
        return any(cells) and 3 * repeats >= len(cells) - 1 > 0

    def _only(self, columns: list[int], role: str) -> list[int]:
        """Return `columns` if there is exactly one candidate for `role`, and otherwise raise.

        The error tells the user which option names the column for that role, such as "label".
        """
        if len(columns) == 1:
            return columns
        table, labels = self.table, self.needs.labels
        flags = {role: option(setting) for role, setting in role_options(self.tagged).items()}
        noun = labels.noun if role == "label" and labels else "input" if self.tagged else "symbol"
        problem = f"no column is plainly the {noun}s"
        if 1 < len(columns) < min(table.width, 5):
            problem = f"{' and '.join(map(table.title, columns))} could each be the {noun}s"
        advice = f"Name that column with {flags[role]}"
        if role == "symbols" and self.needs.use == "required" and labels and not self.roles.label:
            advice += f", and that of the {labels.noun}s with {flags['label']}"
        if role == "symbols" and not (self.roles.id or self.tagged):
            advice += f"; if a row is one event, name the column of cases with {flags['id']}"
            if not table.header:
                advice += f"; if a line is one sequence, give {option('format', 'chars')} or tokens"
        raise table.error(f"{problem}. {table.describe()} {advice}.")
