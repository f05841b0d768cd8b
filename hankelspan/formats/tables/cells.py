"""Convert cells to text, and recognise the numbers, codes and printed lists in them."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Collection, Sequence
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from hankelspan.errors import InputError
from hankelspan.formats.records import excerpt

Cell = str | tuple[str, ...]  # "" is a missing value; a typed list, or empty string, is a tuple

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_FIGURES = re.compile(r"[-+−]?\.?\d[\d\s.,:/'+TZeE-]*")
_CODE = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?|[A-Za-z_]{1,12}\d+")
_LIST_START = re.compile(r"\[\s*-?\d+\]\Z|\[(\[\d|').*\Z|.\s*[\w.-]+(,|(?<=\d)\s)")
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""


def as_list(values: Any) -> list[Any]:
    """Return an array or a column of any library as a list of Python's own values."""
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)


def is_missing(value: Any) -> bool:
    """Return whether a value is None, NaN, or pandas's NA or NaT."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_whole(value: Any) -> Any:
    """Return a float that is a whole number as an int, and any other value as a plain scalar."""
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    exact = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if exact else value


def cell_of(value: Any) -> Cell:
    """Convert a value from a frame, Parquet or JSON to a `Cell`: its text, or a tuple of texts.

    A list gives a tuple, a missing value "", and the empty string (). Dates and times become ISO
    text, and a duration its seconds. A whole float loses its ".0", and a list inside a list becomes
    "". Text is normalised to NFC.
    """
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value) or ()
    if type(value) is int:
        return str(value)
    if is_missing(value):
        return ""
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(item if isinstance(item, str) else "" for item in map(cell_of, as_list(value)))
    if isinstance(value := getattr(value, "start_time", value), date | time):  # a pandas period
        return value.isoformat()
    return str(value.total_seconds() if isinstance(value, timedelta) else as_whole(value))


def text_of(cell: Cell) -> str:
    """Return a cell's text without surrounding spaces, or its list as JSON."""
    if isinstance(cell, str):
        return cell.strip()
    return json.dumps(cell, ensure_ascii=False) if cell else ""


def escape_formula(symbol: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + symbol if _FORMULA.match(symbol) else symbol


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` adds."""
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def fold(name: str) -> str:
    """Normalise a name's letter case and spacing, for comparison."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def shape(text: str) -> str:
    """Return a text's pattern, for comparing cells: "Ab-12" gives "Aa-0".

    Each run of digits becomes 0, of capitals A, and of other letters a. Any other repeated
    character is kept once. Only the first 60 characters count.
    """
    cut = text[:60]
    kinds = ("0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in cut)
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def is_figures(text: str) -> bool:
    """Return whether a text is a number or a date in digits, however it is punctuated."""
    return bool(_FIGURES.fullmatch(text))


def are_figures(column: Collection[str]) -> bool:
    """Return whether nine in ten of the cells are numbers or dates."""
    return 0 < 0.9 * len(column) <= sum(map(is_figures, column))


def are_codes(texts: Sequence[str]) -> bool:
    """Return whether texts are space-separated numbers or codes, such as `22 5` or `E5 E22`.

    At least half must have several. Only the beginnings of the first 100 texts are examined.
    """
    rows = [text[:2000].split()[:100] for text in texts[:100]]
    several = 0 < len(rows) <= 2 * sum(len(row) > 1 for row in rows)
    return several and all(_CODE.fullmatch(token) for row in rows for token in row)


def are_event_names(column: Sequence[str]) -> bool:
    """Return whether a column looks like the event names of a log, and not like sequences.

    It does if it repeats a few values that are either numbered names, such as `E5`, or short
    phrases that use many different letters.
    """
    names = set(column)
    if not 1 < len(names) <= len(column) / 2 or max(map(len, names)) > 60:
        return False
    worded = all(re.fullmatch(r"(?i)(?=.*[aeiouy])[\w:.-]+( \w+){0,2}", name) for name in names)
    varied = len(set("".join(names))) > 8 and 3 * len({name[:1] for name in names}) > len(names) + 1
    numbered = all(re.fullmatch(r"[^\W\d]+[0-9]+", name) for name in names)
    return numbered or (worded and varied and len(column) >= 5 * len(names))


def is_list(text: str) -> bool:
    """Return whether a text is enclosed in brackets, parentheses or braces."""
    return text[:1] + text[-1:] in ("[]", "()", "{}")


def is_quoted_list(text: str) -> bool:
    """Return whether a text is a printed list of quoted strings."""
    return text[1:2] in ("'", '"') and is_list(text) and text[-2] == text[1]


def are_lists(column: Collection[str]) -> bool:
    """Return whether nearly all cells are printed lists, and not bracketed words or `(())`."""
    lists = [text for text in column if is_list(text)]
    sure = any(is_quoted_list(text) or _LIST_START.match(text) for text in lists)
    return sure and len(lists) >= 0.9 * sum(map(bool, column))


def items_of(text: str) -> list[str]:
    """Parse a flat list as Python, NumPy, JSON or SQL prints it, or raise an `InputError`."""
    inner = text[1:-1].strip().removesuffix(",")
    bare = r"[^,'\"\[\](){}]++" if "," in inner else r"[^\s'\"\[\](){}]++"
    item = rf"\s*+({_STRING}|{bare})\s*+,?"
    if not is_list(text) or not re.fullmatch(f"(?:{item})*+", inner):
        raise InputError(f"{excerpt(text)} is not a flat list of symbols.")
    items = [match.strip() for match in re.findall(item, inner)]
    if "..." in items:
        raise InputError(f"{excerpt(text)} was shortened when printed, so symbols are missing.")
    return [_literal(item) if item[:1] in ("'", '"') else item for item in items]


def _literal(quoted: str) -> str:
    """Return the value of a quoted string with Python's or JSON's escapes."""
    if "\\" not in quoted:
        return quoted[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):  # an unknown escape stays as it is
            text = ast.literal_eval(quoted)
        paired = text.encode("utf-16", "surrogatepass").decode("utf-16")  # as JSON writes emoji
    except (SyntaxError, ValueError):
        raise InputError(f"{excerpt(quoted)} holds an escape that cannot be read.") from None
    return unicodedata.normalize("NFC", paired)
