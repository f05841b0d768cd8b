"""What a cell holds: text, a list, a number, or a mark for a missing value."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Collection, Sequence
from datetime import date, time, timedelta
from typing import Any

import numpy as np

Cell = str | tuple[str, ...]
"""Text, which is empty for a missing value; or a typed container's list, or its empty string."""

NO_VALUE = frozenset({"N/A", "#N/A", "NULL", "NaN", "<NA>", "\\N", "__INVALID__"})
MISSING = NO_VALUE | {"NA", "nan", "null", "None"}  # these four may be words

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_FIGURES = re.compile(r"[-+−]?\.?\d[\d\s.,:/'+TZeE-]*")
_CODE = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?|[A-Za-z_]{1,12}\d+")
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""


def as_list(values: Any) -> list[Any]:
    """Python's own values, from an array or a column of any library."""
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)


def is_missing(value: Any) -> bool:
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def whole(value: Any) -> Any:
    """A float that is a whole number is that number."""
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    exact = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if exact else value


def cell_of(value: Any) -> Cell:
    """A typed value as a file of text would hold it."""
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
    return str(value.total_seconds() if isinstance(value, timedelta) else whole(value))


def text_of(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell.strip()
    return json.dumps(cell, ensure_ascii=False) if cell else ""


def guarded(symbol: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. Reading removes it."""
    return "'" + symbol if _FORMULA.match(symbol) else symbol


def unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def folded(name: str) -> str:
    """A column's name, whatever its letter case and spacing."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def shape(text: str) -> str:
    """The text with each run of digits as 0, of capitals as A, and of other letters as a."""
    kinds = (
        "0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text[:60]
    )
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def is_figures(text: str) -> bool:
    """Whether it is a number or a date, however that is written."""
    return bool(_FIGURES.fullmatch(text))


def are_figures(column: Collection[str]) -> bool:
    return 0 < 0.9 * len(column) <= sum(map(is_figures, column))


def are_codes(texts: Sequence[str]) -> bool:
    """Whether texts are numbers or numbered codes between spaces, such as `22 5` or `E5 E22`."""
    rows = [text[:2000].split()[:100] for text in texts[:100]]
    several = 0 < len(rows) <= 2 * sum(len(row) > 1 for row in rows)
    return several and all(_CODE.fullmatch(token) for row in rows for token in row)


def are_event_names(column: Sequence[str]) -> bool:
    """Whether a few names recur. Unlike strings over a small alphabet, they are numbered, or they
    are words of many kinds of letter that recur often."""
    names = set(column)
    if not 1 < len(names) <= len(column) / 2 or max(map(len, names)) > 60:
        return False
    worded = all(re.fullmatch(r"(?i)(?=.*[aeiouy])[\w:.-]+( \w+){0,2}", name) for name in names)
    varied = len(set("".join(names))) > 8 and 3 * len({name[:1] for name in names}) > len(names) + 1
    numbered = all(re.fullmatch(r"[^\W\d]+[0-9]+", name) for name in names)
    return numbered or (worded and varied and len(column) >= 5 * len(names))


def is_list(text: str) -> bool:
    return text[:1] + text[-1:] in ("[]", "()", "{}")


def is_quoted_list(text: str) -> bool:
    return text[1:2] in ("'", '"') and is_list(text) and text[-2] == text[1]


def are_lists(column: Collection[str]) -> bool:
    """Whether nearly all are lists. Strings of brackets, and words in brackets, are none."""
    lists = [text for text in column if is_list(text)]
    sure = any(
        is_quoted_list(text) or re.fullmatch(r"\[\s*-?\d+\]|\[(\[\d|').*", text) for text in lists
    )
    parted = any(re.match(r".\s*[\w.-]+(,|(?<=\d)\s)", text) for text in lists)
    return len(lists) >= 0.9 * sum(map(bool, column)) and (sure or parted)


def items_of(text: str) -> list[str]:
    """The items of a list as Python, NumPy, JSON or SQL prints it. A `ValueError` says why not."""
    inner = text[1:-1].strip().removesuffix(",")
    bare = r"[^,'\"\[\](){}]++" if "," in inner else r"[^\s'\"\[\](){}]++"
    item = rf"\s*+({_STRING}|{bare})\s*+,?"
    if not is_list(text) or not re.fullmatch(f"(?:{item})*+", inner):
        raise ValueError("is not a flat list of symbols")
    items = [found.strip() for found in re.findall(item, inner)]
    if "..." in items:
        raise ValueError("was shortened when it was printed, so symbols are missing")
    return [_literal(item) if item[:1] in ("'", '"') else item for item in items]


def _literal(quoted: str) -> str:
    if "\\" not in quoted:
        return quoted[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):  # an unknown escape stays as it is
            text = ast.literal_eval(quoted)
        paired = text.encode("utf-16", "surrogatepass").decode("utf-16")  # as JSON writes emoji
    except (SyntaxError, ValueError):
        raise ValueError("holds an escape that cannot be read") from None
    return unicodedata.normalize("NFC", paired)
