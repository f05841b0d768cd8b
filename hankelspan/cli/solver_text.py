"""What detectors, classifiers, regressors and transducers say, in words."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hankelspan.cli.output import Rows, aligned
from hankelspan.text import cell, label

if TYPE_CHECKING:
    from hankelspan.formats.records import Record

_SHARES = re.compile(r"accuracy|_rate$|false_alarms$|precision|recall")
_NAMES = {"auc": "AUC", "f1": "F1", "r2": "R²", "rmse": "RMSE", "mae": "MAE"}
_SHOWN = 12  # items of a list


def result_line(kind: str, record: Record, result: dict[str, Any]) -> str:
    """Cells between tabs: the line, what was found, and any id."""
    name = [] if record.name is None else [record.name]
    if kind == "detector":
        cells = [f"{result['score']:.4f}", "anomalous" if result["anomalous"] else "normal", *name]
        cells += [_alarm(record.symbols, result)] if result["anomalous"] else []
    elif kind == "classifier":
        cells = [result["label"], f"{result['probabilities'][result['label']]:.3f}", *name]
    else:
        cells = [json.dumps(result["value"]).removesuffix(".0"), *name]
    return "\t".join([str(record.line), *map(cell, cells)]) + "\n"


def _alarm(symbols: Sequence[str], result: dict[str, Any]) -> str:
    position, parts = result.get("position"), [result.get("reason")]
    if not symbols:
        parts.append("the sequence is empty")
    elif position is not None:
        ended = position >= len(symbols)
        parts.append(
            f"ends after symbol {position}" if ended else
            f"symbol {position + 1} is {label(symbols[position])}"
        )  # fmt: skip
    if expected := result.get("expected"):
        names = ("the end" if symbol is None else label(symbol) for symbol in expected)
        parts.append(f"expected {' or '.join(names)}")
    return "; ".join(filter(None, parts))


def transduction_lines(record: Record, result: dict[str, Any], joiner: str) -> str:
    """A row `input<TAB>output` for each alternative, so that the text is a dictionary again."""
    given = record.symbols if isinstance(record.symbols, str) else " ".join(record.symbols)
    lines: list[str] = []
    for found in result.get("alternatives") or [result]:
        cells = [given, joiner.join(found["output"])]
        cells += [f"{found['score']:.4f}"] if "score" in found else []
        if not lines and (pairs := result.get("alignment")):
            cells.append(" ".join(f"{_side(a, '')}:{_side(b, '+')}" for a, b in pairs))
        lines.append("\t".join(map(cell, cells)) + "\n")
    return "".join(lines)


def _side(symbols: Sequence[str], joiner: str) -> str:
    return joiner.join(map(label, symbols)) or "∅"


def measures_text(found: dict[str, Any]) -> str:
    """Single figures first, then a table for each mapping of mappings."""
    tables = {key: value for key, value in found.items() if _is_table(value)}
    parts = [aligned(fact_rows({k: v for k, v in found.items() if k not in tables}), right=True)]
    for key, table in tables.items():
        columns = list(dict.fromkeys(column for row in table.values() for column in row))
        if key == "confusion":
            columns = list(dict.fromkeys([*(name for name in table if name in columns), *columns]))
        corner = "true \\ predicted" if key == "confusion" else _name(key)
        rows = [
            [name, *(_value("" if key == "confusion" else c, row.get(c, 0)) for c in columns)]
            for name, row in table.items()
        ]
        heads = columns if key == "confusion" else map(_name, columns)
        parts.append(aligned([[corner, *heads], *rows], right=True))
    return "\n".join(parts)


def _is_table(value: Any) -> bool:
    return (
        isinstance(value, dict) and bool(value) and all(isinstance(v, dict) for v in value.values())
    )


def fact_rows(facts: dict[str, Any]) -> Rows:
    return [[_name(key), _value(key, value)] for key, value in facts.items() if value is not None]


def _name(key: str) -> str:
    return " ".join(_NAMES.get(word, word) for word in key.split("_"))


def _value(key: str, value: Any) -> str:
    if isinstance(value, dict):
        return _value(key, [f"{name} {_value('', item)}" for name, item in value.items()])
    if isinstance(value, list):
        shown = [_value(key, item) for item in value[:_SHOWN]]
        return ", ".join(shown + [f"… ({len(value):,} in all)"] * (len(value) > _SHOWN))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format(
            value, ".2%" if _SHARES.search(key) else ".4f" if 0.01 < value <= 1 else ".5g"
        )
    return f"{value:,}" if isinstance(value, int) else "-" if value is None else str(value)
