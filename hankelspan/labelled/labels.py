"""What a label, as it was written, means to a classifier, a regressor and a detector."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar, NamedTuple

from hankelspan.errors import InputError, option
from hankelspan.formats.records import VERBATIM, Labels, Record, Several, excerpt
from hankelspan.formats.tables.cells import NO_VALUE, folded

_NUMBER = re.compile(r"[-+]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?")
_GROUPED = {  # by the decimal mark
    ".": re.compile(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?"),
    ",": re.compile(r"[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]*)?"),
}
_SPACED = re.compile(r"(?<=[0-9])[ '\u00a0\u202f\u2019](?=[0-9]{3}(?![0-9]))")
_NORMAL = re.compile(r"0|false|no|normal|ok|benign|good|regular|success|inlier")
_ANOMALOUS = re.compile(
    r"-?1|true|yes|anomal\w+|abnormal|attack|malicious|bad|fail\w*|outlier|deviant"
)


class Example(NamedTuple):
    symbols: Sequence[str]
    label: Any


@dataclass(frozen=True)
class LabelParser(Labels):
    """`known` has a model's classes or output symbols. `verbatim` lifts refusals on suspicion."""

    known: frozenset[str] = frozenset()
    verbatim: bool = False

    def examples(self, records: list[Record]) -> list[Example]:
        for record in records:
            self._check(record)
        return list(self._parsed(records))

    def _parsed(self, records: list[Record]) -> Iterator[Example]:
        raise NotImplementedError

    def _check(self, record: Record) -> None:
        if (label := record.label) in (None, "", []):
            row = "it" if record.origin == "Example" else "the row"
            advice = (
                "Add it, or drop the row"
                if label is not None
                else "Put it after the sequence and a tab, or name its column with "
                f"{option('label_column')}"
            )
            raise record.error(f"{row} has no {self.noun}. {advice}.")
        if isinstance(label, Several):
            problem = (
                f"the case {excerpt(record.name)} has both {excerpt(label[0])} and "
                f"{excerpt(label[1])}."
            )
            raise record.error(
                f"{problem} A case takes one {self.noun}; check {option('label_column')}."
            )
        if isinstance(label, list) and not self.dictionary:
            raise record.error(f"a {self.noun} is one value, not {excerpt(label)}.")


@dataclass(frozen=True)
class Classes(LabelParser):
    """A label is its text. One that is typed otherwise than a model's class is that class."""

    def recognises(self, cell: str) -> bool:
        return cell in self.known

    def _parsed(self, records: list[Record]) -> Iterator[Example]:
        spellings = {plain(name): name for name in self.known}
        classes: dict[str, str] = {}
        for record in records:
            if (label := record.label) not in classes:
                classes[label] = (
                    label if label in self.known or self.verbatim else self._new(record, spellings)
                )
            yield Example(record.symbols, classes[label])

    def _new(self, record: Record, spellings: dict[str, str]) -> str:
        label = str(record.label)
        if label in NO_VALUE | {"nan"}:
            raise record.error(
                f"the label {label!r} marks a missing value. Drop the row. {VERBATIM}"
            )
        twin = spellings.setdefault(plain(label), label)
        if twin == label or max(len(twin), len(label)) == 1:
            return label
        if twin in self.known:
            return twin
        raise record.error(
            f"{excerpt(label)} and {excerpt(twin)} would be two classes. Spell them alike. "
            f"{VERBATIM}"
        )


@dataclass(frozen=True)
class Numbers(LabelParser):
    """A table has one decimal mark, which is a comma only if some number shows that it is. Failing
    that, each of its files has one."""

    noun: ClassVar[str] = "number"

    def recognises(self, cell: str) -> bool:
        return is_number(cell)

    def fits(self, column: Sequence[str]) -> bool:
        return self.recognises_most(column)

    def _parsed(self, records: list[Record]) -> Iterator[Example]:
        values = None
        with suppress(InputError):
            values = _numbers(records)
        if values is None:
            files = groupby(records, lambda record: record.origin)
            values = [value for _, own in files for value in _numbers(list(own))]
        return map(Example, (record.symbols for record in records), values)


@dataclass(frozen=True)
class Normality(LabelParser):
    """An example's label is True for an anomaly, and None where its file has no labels. A case is
    anomalous if any of its events is."""

    normal: str | None = None

    def recognises(self, cell: str) -> bool:
        word = plain(cell)
        own = self.normal is not None and word == plain(self.normal)
        return own or bool(_NORMAL.fullmatch(word) or _ANOMALOUS.fullmatch(word))

    def examples(self, records: list[Record]) -> list[Example]:
        labelled = {record.origin for record in records if record.label not in (None, "")}
        firsts: dict[str, Record] = {}
        for record in (record for record in records if record.origin in labelled):
            for label in _each(record):
                self._check(record._replace(label=label))
                firsts.setdefault(label, record)
        normal = normal_among(
            list(firsts), self.normal, lambda label, problem: firsts[label].error(problem)
        )
        return [
            Example(r.symbols, not normal.issuperset(_each(r)) if r.origin in labelled else None)
            for r in records
        ]


def _each(record: Record) -> Sequence[str]:
    return record.label if isinstance(record.label, Several) else [record.label]


def normal_among(
    labels: Sequence[str], normal: str | None, refuse: Callable[[str, str], InputError]
) -> set[str]:
    """The labels that mean normal. Beside -1, 1 does, as in scikit-learn. `refuse` is given a
    label and the problem with it."""
    words = {label: plain(label) for label in labels}
    found = sorted(set(words.values()))
    usual = {"1"} if found == ["-1", "1"] else set(filter(_NORMAL.fullmatch, found))
    if normal is not None:
        usual = {plain(normal)}
        if len(found) > 1 and usual.isdisjoint(found):
            raise refuse(
                labels[0], f"{option('normal')} is {normal!r}, but the labels are {excerpt(found)}."
            )
    for label, word in words.items() if normal is None else ():
        if word not in usual and (not _ANOMALOUS.fullmatch(word) or (word == "1" and not usual)):
            raise refuse(
                label,
                f"the label {excerpt(label)} does not say whether the sequence is normal. Name the "
                f"label of normal ones with {option('normal')}; all others are then anomalous.",
            )
    return {label for label, word in words.items() if word in usual}


def plain(label: str) -> str:
    """A label, however it was typed: `Normal.` is `normal`, and `+1.0` is `1`."""
    word = folded(unicodedata.normalize("NFKC", label))
    return word.removeprefix("+").removesuffix(".0").rstrip(".") or word


def is_number(text: str) -> bool:
    return any(_read(text, mark) is not None for mark in ".,")


def _read(text: str, mark: str) -> float | None:
    text = _SPACED.sub("", text.replace("−", "-"))
    if _GROUPED[mark].fullmatch(text):
        text = text.replace("." if mark == "," else ",", "")
    if mark == "," and "." in text:
        return None
    return float(text) if _NUMBER.fullmatch(text := text.replace(mark, ".")) else None


def _numbers(records: list[Record]) -> list[float]:
    texts = [str(record.label) for record in records]
    points = [_read(text, ".") for text in texts]
    commas = [_read(text, ",") for text in texts] if any("," in t for t in texts) else points
    values = commas if commas.count(None) < points.count(None) else points
    for record, text, value in zip(records, texts, values, strict=True):
        if value is None and is_number(text):
            raise record.error(f"{excerpt(text)} has another decimal mark than other rows.")
        if value is None or not math.isfinite(value):
            raise record.error(
                f"the label {excerpt(text)} is not a finite number. Mend or drop the row, "
                f"or name the column of numbers with {option('label_column')}."
            )
    for record, point, comma in (
        zip(records, points, commas, strict=True) if None not in points + commas else ()
    ):
        if point != comma:
            raise record.error(
                f"{excerpt(record.label)} may be {point:g} or {comma:g}. Save the numbers with a "
                "decimal point, and with no mark between thousands."
            )
    return [value for value in values if value is not None]
