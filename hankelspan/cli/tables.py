"""Lay figures out as aligned text."""

import re
from collections.abc import Collection
from typing import Any

from hankelspan.text import cell

Rows = list[list[str]]

_PERCENTAGES = re.compile(r"accuracy|_rate$|false_alarms$|precision|recall")
_ABBREVIATIONS = {"auc": "AUC", "f1": "F1", "r2": "R²", "rmse": "RMSE", "mae": "MAE"}
_SHOWN = 12  # items of a list


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, in the plural unless it is 1."""
    if number != 1:
        noun += "es" if noun.endswith("x") else "s"
    return f"{number:,} {noun}"


def aligned(rows: Rows, right: bool = False) -> str:
    """Return rows as columns of text. With `right`, all but the first are set flush right."""
    rows = [list(map(cell, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pad = str.rjust if right else str.ljust
    lines = ([row[0].ljust(widths[0]), *map(pad, row[1:], widths[1:])] for row in rows)
    return "".join("  ".join(cells).rstrip() + "\n" for cells in lines)


def measures_text(measures: dict[str, Any]) -> str:
    """Return an evaluation as text: its single figures, then a table for each nested mapping."""
    tables = {key: value for key, value in measures.items() if _is_table(value)}
    figures = {key: value for key, value in measures.items() if key not in tables}
    parts = [figure_rows(figures), *(_table_rows(key, table) for key, table in tables.items())]
    return "\n".join(aligned(rows, right=True) for rows in parts)


def figure_rows(figures: dict[str, Any]) -> Rows:
    """Return a row of name and value for each figure that is not None."""
    return [[_title(key), _format(key, v)] for key, v in figures.items() if v is not None]


def _is_table(value: Any) -> bool:
    """Whether a value is a mapping of mappings."""
    if not (isinstance(value, dict) and value):
        return False
    return all(isinstance(row, dict) for row in value.values())


def _table_rows(key: str, table: dict[str, dict[str, Any]]) -> Rows:
    """Return a mapping of mappings as rows under a header, which starts with its JSON `key`.

    A missing cell is 0. If `key` is "confusion", the columns are class names, which are kept as
    they are and put in the order of the rows.
    """
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    if key == "confusion":
        columns = list(dict.fromkeys([*(name for name in table if name in columns), *columns]))
        header = ["true \\ predicted", *columns]
    else:
        header = [_title(name) for name in (key, *columns)]
    rows = [
        [name, *(_format(column, row.get(column, 0)) for column in columns)]
        for name, row in table.items()
    ]
    return [header, *rows]


def _title(key: str) -> str:
    """Return a JSON key as a heading, with spaces for underscores and abbreviations in capitals."""
    return " ".join(_ABBREVIATIONS.get(word, word) for word in key.split("_"))


def _format(key: str, value: Any) -> str:
    """Return a figure, list or mapping as text, rounding numbers and shortening long lists.

    A float is shown as a percentage if its JSON `key` names a rate, such as accuracy.
    """
    if isinstance(value, dict):
        value = [f"{name} {_format('', item)}" for name, item in value.items()]
    if isinstance(value, list):
        shown = ", ".join(_format(key, item) for item in value[:_SHOWN])
        return shown if len(value) <= _SHOWN else f"{shown}, … ({len(value):,} in all)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and _PERCENTAGES.search(key):
        return f"{value:.2%}"
    if isinstance(value, float):
        return f"{value:.4f}" if 0.01 < value <= 1 else f"{value:.5g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else str(value)


def separator_for(symbols: Collection[str]) -> str:
    """Return the text that joins these symbols in print: nothing for single characters, unless all
    are digits; a comma if any holds a space; and otherwise a space."""
    if all(len(symbol) == 1 for symbol in symbols) and not "".join(symbols).isdigit():
        return ""
    return ", " if any(" " in symbol for symbol in symbols) else " "
