"""Read and write OpenFst's text format (AT&T's), in the log semiring.

An arc is a line `source target input output [cost]`, and a final state `state [cost]`. A cost is a
weight's negative natural logarithm, and the first line's state is the start. The symbol table of
NAME.att is NAME.syms, with lines `symbol number`; number 0 is the empty label, epsilon.
"""

import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hankelspan.automata.acceptor import Acceptor
from hankelspan.automata.algebra import closure
from hankelspan.automata.automaton import Automaton, require_dense, trimmed
from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.exchange.escapes import escape, unescape
from hankelspan.formats.files import read_lines
from hankelspan.formats.records import excerpt

_EPSILON = "<eps>"
_EPSILONS = _EPSILON, "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@"  # in files without a table
_FIELD = re.compile(r"[^ \t]+")
_WHOLE = re.compile(r"[0-9]{1,18}")
_LEAST_COST = -700.0  # a lower one's weight is about to overflow


class _FstLine(NamedTuple):
    """The fields of a line that is not blank."""

    number: int
    fields: list[str]


def is_att(path: Path) -> bool:
    """Return whether the file's name ends in `.att`, in any case."""
    return path.suffix.lower() == ".att"


def table_of(path: Path) -> Path:
    """Return the path of a file's symbol table: the same name, with the suffix `.syms`."""
    return path.with_suffix(".syms")


def to_att(acceptor: Acceptor) -> tuple[str, str]:
    """Return the texts of an acceptor's `.att` file and of its symbol table.

    No weight may be negative. OpenFst has a single start state, so unless there is exactly one
    initial state, of weight 1, a new start is added with epsilon arcs to the initial states.
    """
    names = [_EPSILON, *(escape(symbol, _EPSILONS) for symbol in acceptor.alphabet)]
    table = "".join(f"{name}\t{number}\n" for number, name in enumerate(names))
    starts, final = np.flatnonzero(acceptor.initial), acceptor.final
    arcs = [acceptor.sources, acceptor.targets, acceptor.symbols + 1, acceptor.weights]
    if len(starts) == 1 and acceptor.initial[starts[0]] == 1:
        start = int(starts[0])
    else:
        start, final = len(final), np.append(final, 0)
        entries = np.full_like(starts, start), starts, 0 * starts, acceptor.initial[starts]
        arcs = [np.append(more, part) for more, part in zip(entries, arcs, strict=True)]
    order = np.lexsort((arcs[1], arcs[2], arcs[0], arcs[0] != start))
    sources, targets, labels, weights = (part[order] for part in arcs)
    columns = sources.tolist(), targets.tolist(), np.array(names, object)[labels], _costs(weights)
    lines = list(map("{0}\t{1}\t{2}\t{2}\t{3:.12g}\n".format, *columns))
    ends = np.flatnonzero(final)
    lines += map("{}\t{:.12g}\n".format, ends.tolist(), _costs(final[ends]))
    return "".join(lines) or f"{start}\tInfinity\n", table


def _costs(weights: Array) -> list[float]:
    """Return the negative logarithms of positive weights."""
    return list((0.0 - np.log(weights)).tolist())


def read_att(path: Path) -> Automaton:
    """Read an acceptor, or a transducer whose two labels are equal, and remove its epsilon arcs.

    Weights are exp(-cost), and parallel arcs are summed. States on no accepting path are dropped.
    Labels are looked up in the `.syms` file beside `path`, if there is one.
    """
    lines = list(_lines(path))
    if not lines:
        raise InputError(f"{path} is empty.")
    states: dict[int, int] = {}
    final: dict[int, float] = {}
    arcs, labels, weights = [], [], []
    label_columns = _label_columns(path, lines)
    for line in lines:
        fields = line.fields
        ends = fields[: 1 if len(fields) <= 2 else 2]
        cost = fields[1:] if len(fields) <= 2 else fields[2 + label_columns :]
        if not all(map(_WHOLE.fullmatch, ends)) or len(cost) > 1:
            raise _error(path, line, "is neither an arc nor a final state.")
        numbers = [states.setdefault(int(state), len(states)) for state in ends]
        if len(fields) <= 2:
            final[numbers[0]] = _weight(path, line, cost)
        elif fields[2 : 2 + label_columns] != [fields[2]] * label_columns:
            raise _error(path, line, "needs two equal labels; fstproject makes an acceptor.")
        else:
            arcs.append(numbers)
            labels.append(fields[2])
            weights.append(_weight(path, line, cost))
    alphabet, codes = _alphabet(path, list(dict.fromkeys(labels)))
    require_dense(len(states), len(alphabet) + 1, f"{path} has")
    matrices = np.zeros((len(alphabet) + 1, len(states), len(states)))
    sources, targets = np.array(arcs, int).reshape(-1, 2).T
    np.add.at(matrices, (np.array([codes[x] for x in labels], int), sources, targets), weights)
    final_weights = np.array([final.get(state, 0.0) for state in range(len(states))])
    return _without_epsilons(path, alphabet, matrices, final_weights)


def _lines(path: Path) -> Iterator[_FstLine]:
    """Yield a file's lines that are not blank, split at spaces and tabs."""
    for number, line in read_lines(path, str(path), "utf-8"):
        if line.strip():
            yield _FstLine(number, _FIELD.findall(line))


def _error(path: Path, line: _FstLine, problem: str) -> InputError:
    """Return the error that quotes a line, and then says `problem`."""
    return InputError(f"{path}, line {line.number}: {excerpt(' '.join(line.fields))} {problem}")


def _label_columns(path: Path, lines: list[_FstLine]) -> int:
    """Return how many labels the file's arcs have: 1 for an acceptor, or 2 for a transducer.

    Lines of four fields are ambiguous: the last may be a cost or a second label. If the file does
    not show which, this raises `InputError`.
    """
    widths = {len(line.fields) for line in lines}
    if 5 in widths or 3 in widths:
        return 2 if 5 in widths else 1
    arcs = [line for line in lines if len(line.fields) == 4]
    unequal = [line for line in arcs if line.fields[2] != line.fields[3]]
    if unequal and all(_WHOLE.fullmatch(field) for line in arcs for field in line.fields):
        problem = "may end in a label or in a cost. Print the file without --acceptor."
        raise _error(path, unequal[0], problem)
    return 1 if unequal and not math.isnan(_number(unequal[0].fields[3])) else 2


def _number(text: str) -> float:
    """Parse a number, or return NaN."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def _weight(path: Path, line: _FstLine, cost: list[str]) -> float:
    """Return the weight exp(-cost) of a line, whose `cost` is a list of one field or none.

    With none, the weight is 1. A cost that is no number, or would overflow, raises `InputError`.
    """
    value = _number(cost[0]) if cost else 0.0
    if not value >= _LEAST_COST:
        raise _error(path, line, f"must end in a cost: a number, at least {_LEAST_COST:g}.")
    return math.exp(-value)


def _alphabet(path: Path, labels: list[str]) -> tuple[list[str], dict[str, int]]:
    """Return the alphabet of a file's arc `labels`, and each label's code: from 1, or 0 for ε.

    The labels are looked up in the symbol table beside `path`, by name or else all by number. With
    no table they are the symbols themselves, except for the usual names of epsilon; numeric labels
    that include 0 are then refused as ambiguous. Symbols are unescaped and normalised to NFC.
    """
    table = table_of(path)
    if table.is_file():
        numbers = _read_table(table)
        names = {label: label for label in labels}
        if not numbers.keys() >= names.keys() and all(map(_WHOLE.fullmatch, labels)):
            by_number = {number: name for name, number in numbers.items()}
            names = {label: by_number.get(int(label), label) for label in labels}
        if missing := [label for label in labels if names[label] not in numbers]:
            raise InputError(f"{path} has the label {excerpt(missing[0])}, which {table} lacks.")
        ordered = sorted(labels, key=lambda label: numbers[names[label]])
        words = {label: names[label] for label in ordered if numbers[names[label]]}
    elif "0" in labels and all(_WHOLE.fullmatch(x) or x in _EPSILONS for x in labels):
        raise InputError(
            f"In {path}, the label 0 may be a symbol or epsilon. Put its symbol table beside it, "
            f"as {table.name}."
        )
    else:
        words = {label: label for label in labels if label not in _EPSILONS}
    alphabet: dict[str, int] = {}
    codes = dict.fromkeys(labels, 0)
    for label, word in words.items():
        symbol = unicodedata.normalize("NFC", unescape(word))
        codes[label] = alphabet.setdefault(symbol, len(alphabet) + 1)
    return list(alphabet), codes


def _read_table(path: Path) -> dict[str, int]:
    """Read a symbol table: the number of each name."""
    numbers: dict[str, int] = {}
    for line in _lines(path):
        if len(line.fields) != 2 or not _WHOLE.fullmatch(line.fields[1]):
            raise _error(path, line, "is not a symbol and its number.")
        numbers[line.fields[0]] = int(line.fields[1])
    return numbers


def _without_epsilons(path: Path, alphabet: list[str], matrices: Array, final: Array) -> Automaton:
    """Remove the epsilon arcs `matrices[0]`, and return the trimmed automaton from state 0.

    The other `matrices` are the transitions of `alphabet`. Epsilon loops whose weights diverge
    raise an `InputError` that names `path`.
    """
    initial = np.eye(1, len(final))[0]
    if matrices[0].any():
        try:
            paths = np.maximum(closure(matrices[0]), 0)
        except InputError:
            raise InputError(f"{path} has epsilon loops whose weights have no sum.") from None
        initial, matrices = initial @ paths, matrices @ paths
    return trimmed(Automaton(initial, dict(zip(alphabet, matrices[1:], strict=True)), final))
