"""Parse labels, as they were written, for a classifier, a regressor and a detector."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar, NamedTuple, Self

from hankelspan.errors import InputError, option
from hankelspan.formats.records import VERBATIM, ConflictingLabels, Labels, Record, excerpt
from hankelspan.formats.tables.cells import fold
from hankelspan.formats.tables.policy import MISSING, marks_missing
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.shards import sorted_alphabet

# Its quantifiers are possessive, or a long run of digits would take quadratic time to reject.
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
_LABEL_COLUMN = option("label_column")


class Example(NamedTuple):
    """A sequence and its parsed label."""

    symbols: Sequence[str]
    label: Any


@dataclass(frozen=True)
class LabelParser(Labels):
    """Turns records into one job's examples.

    `known` has a model's classes or output symbols. `verbatim` turns off the checks for suspicious
    labels, such as two spellings of one class.
    """

    known: frozenset[str] = frozenset()
    verbatim: bool = False

    marks_anomalies: ClassVar[bool] = False  # labels are optional, and true for an anomaly

    @classmethod
    def for_training(cls, options: TrainOptions, known: frozenset[str], verbatim: bool) -> Self:
        """Return a label parser for a learner trained with `options`; only subclasses use those.

        `known` has a model's classes or output symbols. `verbatim` takes labels as written, even
        those that look like a missing value or like another spelling of a class.
        """
        return cls(known, verbatim)

    def training_labels(self, examples: list[Example], name: str) -> list[str]:
        """Check that the labels can be learnt, and return the classes or output symbols to save.

        `name` is what a message calls the examples. By default, nothing is checked and [] is
        returned.
        """
        return []

    def unknown_classes(self, labels: Iterable[Any]) -> set[str]:
        """Return the labels that are classes which the model does not know. By default, none."""
        return set()

    def examples(self, records: list[Record]) -> list[Example]:
        """Return the records as examples with parsed labels. Each must have exactly one."""
        for record in records:
            self._check(record)
        return list(self._parse(records))

    def _parse(self, records: list[Record]) -> Iterator[Example]:
        """Yield the examples of records whose labels have been checked."""
        raise NotImplementedError

    def _check(self, record: Record) -> None:
        """Refuse a record that has no label, or several."""
        if (label := record.label) in (None, "", []):
            row = "it" if record.origin == "Example" else "the row"
            where = f"Put it after the sequence and a tab, or name its column with {_LABEL_COLUMN}"
            advice = where if label is None else "Add it, or drop the row"
            raise record.error(f"{row} has no {self.noun}. {advice}.")
        if isinstance(label, ConflictingLabels):
            first, second = map(excerpt, label[:2])
            problem = f"the case {excerpt(record.name)} has both {first} and {second}."
            raise record.error(f"{problem} A case takes one {self.noun}; check {_LABEL_COLUMN}.")
        if isinstance(label, list) and not self.dictionary:
            raise record.error(f"a {self.noun} is one value, not {excerpt(label)}.")


@dataclass(frozen=True)
class Unlabelled(LabelParser):
    """Makes examples of bare sequences, for a learner that takes no labels."""

    def examples(self, records: list[Record]) -> list[Example]:
        """Return each record as an example whose label is None."""
        return [Example(record.symbols, None) for record in records]


@dataclass(frozen=True)
class Classes(LabelParser):
    """Parses class names. Another spelling of one of a model's classes is that class."""

    def training_labels(self, examples: list[Example], name: str) -> list[str]:
        """Return the sorted classes, refusing a single class, or too many with one example each.

        Too many is more than 10, and more than half of the examples. `name` is what a message calls
        the examples.
        """
        sizes = Counter(example.label for example in examples)
        classes = sorted_alphabet(sizes)
        if len(classes) < 2:
            raise InputError(
                f"{name} has one class only, {excerpt(classes[0])}, and a classifier needs two or "
                "more. To learn from one, train a detector."
            )
        singletons = sum(size == 1 for size in sizes.values())
        if singletons > max(len(examples) / 2, 10):
            raise InputError(
                f"{name} has {len(classes):,} classes for {len(examples):,} examples, such as "
                f"{excerpt(examples[0].label)}. If the label stands first, give "
                f"{option('column', 2)} {option('label_column', 1)}; if it is a quantity, train a "
                "regressor."
            )
        return classes

    def unknown_classes(self, labels: Iterable[Any]) -> set[str]:
        """Return the labels that are not among the model's classes."""
        return set(labels) - self.known

    def recognises(self, cell: str) -> bool:
        """Return whether the cell is one of the model's classes."""
        return cell in self.known

    def _parse(self, records: list[Record]) -> Iterator[Example]:
        """Yield each record as an example with its class, in the model's spelling if it has one.

        Missing values and two spellings of a new class are refused. With `verbatim`, every label is
        taken as written.
        """
        spellings = {normalise_label(name): name for name in self.known}
        classes: dict[str, str] = {}
        for record in records:
            if (label := record.label) not in classes:
                trusted = label in self.known or self.verbatim
                classes[label] = label if trusted else self._new_class(record, spellings)
            yield Example(record.symbols, classes[label])

    def _new_class(self, record: Record, spellings: dict[str, str]) -> str:
        """Return the class of a record whose label is neither known to the model nor seen before.

        `spellings` maps normalised labels to their first spelling, and gains this one. A variant of
        a model's class gives that class. A variant of another label, or a missing value, is
        refused. Two labels of one character, such as `a` and `A`, stay different classes.
        """
        label = str(record.label)
        if label in MISSING["label"]:
            raise record.error(marks_missing("label", label))
        twin = spellings.setdefault(normalise_label(label), label)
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
    """Parses numbers, with one decimal mark for the table or, failing that, for each file."""

    noun: ClassVar[str] = "number"

    def recognises(self, cell: str) -> bool:
        """Return whether the cell is a number, with a decimal point or a decimal comma."""
        return is_number(cell)

    def fits(self, column: Sequence[str]) -> bool:
        """Return whether at least half of the cells are numbers."""
        return self.recognises_most(column)

    def _parse(self, records: list[Record]) -> Iterator[Example]:
        """Yield the records as examples with float labels.

        One decimal mark (point or comma) is chosen for all records or, failing that, for each file.
        """
        values = None
        with suppress(InputError):
            values = _parse_numbers(records)
        if values is None:
            files = groupby(records, lambda record: record.origin)
            values = [value for _, rows in files for value in _parse_numbers(list(rows))]
        return map(Example, (record.symbols for record in records), values)


@dataclass(frozen=True)
class Normality(LabelParser):
    """Parses a label as True for an anomaly, False for normal, or None if its file has no labels.

    A case is anomalous if any of its events is. `normal` is the label of normal ones, if named.
    """

    normal: str | None = None

    marks_anomalies: ClassVar[bool] = True

    @classmethod
    def for_training(cls, options: TrainOptions, known: frozenset[str], verbatim: bool) -> Self:
        """Return a parser of normal/anomalous labels; `options.normal`, if set, means normal."""
        return cls(known, verbatim, options.normal)

    def recognises(self, cell: str) -> bool:
        """Return whether the cell is the user's label for normal, or means normal or anomalous."""
        word = normalise_label(cell)
        named = self.normal is not None and word == normalise_label(self.normal)
        return named or bool(_NORMAL.fullmatch(word) or _ANOMALOUS.fullmatch(word))

    def examples(self, records: list[Record]) -> list[Example]:
        """Return examples labelled True (anomalous), False (normal), or None in unlabelled files.

        A case is anomalous if any of its events is. A label whose meaning is unclear is refused.
        """
        labelled = {record.origin for record in records if record.label not in (None, "")}
        firsts: dict[str, Record] = {}
        for record in (record for record in records if record.origin in labelled):
            for label in _all_labels(record):
                self._check(record._replace(label=label))
                firsts.setdefault(label, record)
        normal = normal_among(
            list(firsts), self.normal, lambda label, problem: firsts[label].error(problem)
        )
        return [
            Example(
                r.symbols, not normal.issuperset(_all_labels(r)) if r.origin in labelled else None
            )
            for r in records
        ]


def _all_labels(record: Record) -> Sequence[str]:
    """Return a record's one label, or all the labels of its events."""
    return record.label if isinstance(record.label, ConflictingLabels) else [record.label]


def normal_among(
    labels: Sequence[str], normal: str | None, refuse: Callable[[str, str], InputError]
) -> set[str]:
    """Return those of `labels` that mark a sequence as normal rather than anomalous.

    They are the spellings of `normal`, if given. Otherwise they are the usual words for normal, or
    1 if the labels are 1 and -1. `refuse(label, problem)` makes the error for an unclear label.
    """
    words = {label: normalise_label(label) for label in labels}
    distinct = sorted(set(words.values()))
    usual = {"1"} if distinct == ["-1", "1"] else set(filter(_NORMAL.fullmatch, distinct))
    if normal is not None:
        usual = {normalise_label(normal)}
        if len(distinct) > 1 and usual.isdisjoint(distinct):
            raise refuse(
                labels[0],
                f"{option('normal')} is {normal!r}, but the labels are {excerpt(distinct)}.",
            )
    for label, word in words.items():
        anomalous = _ANOMALOUS.fullmatch(word) and (word != "1" or usual)
        if normal is None and word not in usual and not anomalous:
            raise refuse(
                label,
                f"the label {excerpt(label)} does not say whether the sequence is normal. Name the "
                f"label of normal ones with {option('normal')}; all others are then anomalous.",
            )
    return {label for label, word in words.items() if word in usual}


def normalise_label(label: str) -> str:
    """Normalise a label's spelling: `Normal.` becomes `normal`, and `+1.0` becomes `1`."""
    word = fold(unicodedata.normalize("NFKC", label))
    return word.removeprefix("+").removesuffix(".0").rstrip(".") or word


def is_number(text: str) -> bool:
    """Return whether a text is a number, with a decimal point or a decimal comma."""
    return any(_parse_number(text, mark) is not None for mark in ".,")


def _parse_number(text: str, mark: str) -> float | None:
    """Parse a number with the decimal `mark` and any thousands separators, or return None."""
    text = _SPACED.sub("", text.replace("−", "-"))
    if _GROUPED[mark].fullmatch(text):
        text = text.replace("." if mark == "," else ",", "")
    if mark == "," and "." in text:
        return None
    return float(text) if _NUMBER.fullmatch(text := text.replace(mark, ".")) else None


def _parse_numbers(records: list[Record]) -> list[float]:
    """Return the records' labels as floats, with whichever decimal mark fits more of them.

    The mark is a point or a comma. Ambiguous labels and all but finite numbers are refused.
    """
    texts = [str(record.label) for record in records]
    points = [_parse_number(text, ".") for text in texts]
    commas = (
        [_parse_number(text, ",") for text in texts] if any("," in t for t in texts) else points
    )
    values = commas if commas.count(None) < points.count(None) else points
    for record, text, value in zip(records, texts, values, strict=True):
        if value is None and is_number(text):
            raise record.error(f"{excerpt(text)} has another decimal mark than other rows.")
        if value is None or not math.isfinite(value):
            raise record.error(
                f"the label {excerpt(text)} is not a finite number. Fix or drop the row, "
                f"or name the column of numbers with {_LABEL_COLUMN}."
            )
    both_fit = None not in points + commas
    for record, point, comma in zip(records, points, commas, strict=True):
        if both_fit and point != comma:
            raise record.error(
                f"{excerpt(record.label)} may be {point:g} or {comma:g}. Save the numbers with a "
                "decimal point, and with no mark between thousands."
            )
    return [value for value in values if value is not None]
