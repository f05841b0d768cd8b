"""What a label, as it was written, means to each kind of solver."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

from hankelspan.errors import InputError
from hankelspan.formats.cells import folded, is_list, items_of
from hankelspan.formats.records import excerpt
from hankelspan.options.reading import Reading

NOUNS = {"detector": "label", "classifier": "label", "regressor": "number", "transducer": "output"}

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = {  # by the decimal mark
    ".": re.compile(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?"),
    ",": re.compile(r"[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]*)?"),
}
_SPACED = re.compile(r"(?<=[0-9])[ '\u00a0\u202f\u2019](?=[0-9]{3}(?![0-9]))")
_NORMAL = re.compile(r"0|false|no|normal|ok|benign|good|regular|success|inlier")
_ANOMALOUS = re.compile(
    r"-?1|true|yes|anomal\w+|abnormal|attack|malicious|bad|fail\w*|outlier|deviant"
)
_ENCLOSED = re.compile(r"/([^/]+)/|\[([^\[\]'\",]+)\]")
_VARIANTS = re.compile(rf"(?:(?:{_ENCLOSED.pattern})\s*[,;]?\s*)+")
_TOTAL = re.compile(r"(?i)(grand ?|sub)?totals?:?|sum|mean|average")
_NO_CLASS = re.compile(r"N/A|#N/A|NULL|NaN|nan|<NA>|\\N")


@dataclass(frozen=True)
class Wanted:
    """What a file is read for. Without `labelled`, its labels are passed over.

    The rest comes from a model, if there is one: how its examples were read, their symbols, and
    its classes or output symbols.
    """

    kind: str
    labelled: bool = True
    output_format: str | None = None
    normal: str | None = None
    own: Reading | None = None
    alphabet: frozenset[str] = frozenset()
    known: frozenset[str] = frozenset()
    keep_blank: bool = True  # whether a transducer's empty input is meant, or a cell is missing

    def recognises(self, label: str) -> bool:
        """Whether `label` is sure to be one, and no part of a sequence."""
        if self.kind == "detector":
            word = plain(label)
            own = self.normal is not None and word == plain(self.normal)
            return own or bool(_NORMAL.fullmatch(word) or _ANOMALOUS.fullmatch(word))
        if self.kind == "transducer":
            symbols = label if self.output_format == "chars" else label.split()
            return bool(_VARIANTS.fullmatch(label)) or self.known.issuperset(symbols or [""])
        return is_number(label) if self.kind == "regressor" else label in self.known


class Example(NamedTuple):
    symbols: Sequence[str]
    label: Any


class Written(NamedTuple):
    """A sequence and its label as text, or as a list or a number where JSON held one."""

    line: int
    symbols: Sequence[str]
    name: str | None
    label: Any


Refuse = Callable[[int, str], InputError]


def examples_in(
    rows: list[Written], wanted: Wanted, refuse: Refuse, note: Callable[[str], object]
) -> list[Example]:
    """One file's rows, with labels as `Examples` holds them, but a detector's: True where the row
    is anomalous, and None where it does not say."""
    if wanted.kind == "detector" and all(row.label in (None, "") for row in rows):
        return [Example(row.symbols, None) for row in rows]
    for row in rows:
        if row.label in (None, "", []):
            raise refuse(row.line, f"the row has no {NOUNS[wanted.kind]}. Add it, or drop the row.")
        if wanted.kind == "transducer" and not (row.symbols or wanted.keep_blank):
            advice = "Add it, or drop the row; if the empty input is meant, give --keep-blank."
            raise refuse(row.line, f"the row has no input. {advice}")
    if wanted.kind == "transducer":
        return _pairs(rows, wanted.output_format, refuse, note)
    texts = [str(row.label) for row in rows]
    labels: Sequence[Any] = texts
    if wanted.kind == "regressor":
        labels = _numbers(rows, refuse)
        if rows and _TOTAL.fullmatch(last := "".join(rows[-1].symbols)):
            note(f"{last!r} is read as a sequence. If its row sums up the others, remove it.")
    elif wanted.kind == "detector":
        labels = anomalies_among(
            texts, wanted.normal, lambda problem: refuse(rows[0].line, problem)
        )
        guessed = {text for text in compress(texts, labels) if not wanted.recognises(text)}
        if guessed and wanted.normal is None:
            note(f"the labels {excerpt(sorted(guessed))} are taken to mean an anomaly.")
    elif odd := next(filter(_NO_CLASS.fullmatch, texts), None):
        note(f"the label {odd!r} is read as a class. If it marks a missing one, drop those rows.")
    return [Example(row.symbols, label) for row, label in zip(rows, labels, strict=True)]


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


def _numbers(rows: list[Written], refuse: Refuse) -> list[float]:
    """A file has one decimal mark, which is a comma only if some number shows that it is."""
    texts = [str(row.label) for row in rows]
    points = [_read(text, ".") for text in texts]
    commas = [_read(text, ",") for text in texts] if any("," in t for t in texts) else points
    values = commas if commas.count(None) < points.count(None) else points
    for row, text, value in zip(rows, texts, values, strict=True):
        if value is None and is_number(text):
            raise refuse(row.line, f"{excerpt(text)} has another decimal mark than other rows.")
        if value is None or not math.isfinite(value):
            raise refuse(
                row.line,
                f"the label {excerpt(row.label)} is not a finite number. Mend or drop the row, "
                "or name the column of numbers with --label-column.",
            )
    for row, point, comma in zip(rows, points, commas, strict=True) if None not in commas else ():
        if point != comma and None not in points:
            raise refuse(
                row.line,
                f"{excerpt(row.label)} may be {point:g} or {comma:g}. Save the numbers with a "
                "decimal point, and with no mark between thousands.",
            )
    return [value for value in values if value is not None]


def anomalies_among(
    labels: list[str], normal: str | None, refuse: Callable[[str], InputError]
) -> list[bool]:
    """Beside -1, 1 is normal, as in scikit-learn."""
    words = {label: plain(label) for label in set(labels)}
    found = set(words.values())
    if normal is not None:
        usual = {plain(normal)}
        if len(found) > 1 and not usual & found:
            raise refuse(f"--normal is {normal!r}, but the labels are {excerpt(sorted(found))}.")
    else:
        usual = {"1"} if found == {"1", "-1"} else set(filter(_NORMAL.fullmatch, found))
        if not usual and ("1" in found or not all(map(_ANOMALOUS.fullmatch, found))):
            raise refuse(
                f"the labels {excerpt(sorted(found))} do not say which sequences are normal. "
                "Name the label of those with --normal."
            )
    return [words[label] not in usual for label in labels]


def _pairs(
    rows: list[Written], format: str | None, refuse: Refuse, note: Callable[[str], object]
) -> list[Example]:
    """Each variant of an output is an example. Transcriptions between slashes are cut into
    sounds, unless most of them are cut already."""
    variants = [_variants(row.label) for row in rows]
    enclosed = [text for found in variants for text in found]
    spaced = 2 * sum(" " in text for text in enclosed) > len(enclosed)
    cut: Callable[[str], list[str]] = list if format == "chars" else str.split
    pairs = []
    for row, found in zip(rows, variants, strict=True):
        if found:
            outputs = list(map(cut if format or spaced else _sounds, found))
        else:
            outputs = [_output(row, cut, refuse)]
        if not all(outputs):
            raise refuse(row.line, "the row has no output. Add it, or drop the row.")
        pairs += [Example(row.symbols, output) for output in outputs]
    whole = {pair.label[0] for pair in pairs} if all(len(p.label) == 1 for p in pairs) else ()
    if not format and len(whole) > max(len(pairs) / 2, 5):
        note(
            f"each output is read as one symbol, such as {excerpt(pairs[0].label[0])}. If its "
            "characters are the symbols, give --output-format chars."
        )
    return pairs


def _variants(label: Any) -> list[str]:
    if not (isinstance(label, str) and _VARIANTS.fullmatch(label)):
        return []
    return [(slashed or square).strip() for slashed, square in _ENCLOSED.findall(label)]


def _output(row: Written, cut: Callable[[str], list[str]], refuse: Refuse) -> list[str]:
    if isinstance(row.label, list):
        return [unicodedata.normalize("NFC", str(symbol)) for symbol in row.label]
    text = unicodedata.normalize("NFC", str(row.label))
    try:
        return items_of(text) if is_list(text) and text[1] in "'\"]" else cut(text)
    except ValueError as error:
        raise refuse(row.line, f"{excerpt(text)} {error}.") from None


def _sounds(text: str) -> list[str]:
    """Letters with their diacritics and length marks. A tie bar joins two, and a stress mark
    stands alone."""
    sounds: list[str] = []
    for c in text:
        modifies = unicodedata.category(c) in ("Mn", "Lm", "Sk") and c not in "\u02c8\u02cc"
        if sounds and sounds[-1] != " " and (modifies or sounds[-1][-1] in "\u0361\u035c"):
            sounds[-1] += c
        else:
            sounds.append(c)
    return [sound for sound in sounds if not sound.isspace()]
