"""Exchange files with other tools: PAutomaC's models and solutions, SPiCe, scikit-splearn."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hankelspan.automata.automaton import Automaton, require_dense
from hankelspan.errors import InputError, message_of, option
from hankelspan.exchange import openfst
from hankelspan.formats.files import read_lines
from hankelspan.formats.records import Line, as_symbols, excerpt

Target = tuple[float, dict[str | None, float]]

_ENTRY = re.compile(r"\(([0-9, ]+)\)\s+(\S+)")
_ARITY = {"I": 1, "F": 1, "S": 2, "T": 3}
_STATISTICS = {"classic": "string", "factor": "substring", "prefix": "prefix", "suffix": "suffix"}


def _filled(path: Path) -> Iterator[Line]:
    """Yield the number and the stripped text of each line of a UTF-8 file that is not blank."""
    lines = read_lines(path, str(path), "utf-8")
    return ((number, line.strip()) for number, line in lines if line.strip())


def holds_automaton(path: Path) -> bool:
    """Return whether a file looks like an OpenFst, PAutomaC or scikit-splearn automaton.

    Our own model files, which are zip files, do not.
    """
    with suppress(OSError, InputError), path.open("rb") if path.is_file() else BytesIO() as stream:
        if stream.read(2) not in (b"", b"PK"):
            first_line = next(_filled(path), (0, ""))[1]
            return openfst.is_att(path) or first_line.startswith(("{", "I:"))
    return False


def read_automaton(path: Path) -> Automaton:
    """Read OpenFst's text format, a PAutomaC model file, or scikit-splearn's JSON.

    OpenFst's is known by the suffix `.att`, and loses its epsilon arcs and useless states. A
    scikit-splearn automaton of prefixes, suffixes or factors is converted to weigh whole strings.
    """
    if openfst.is_att(path):
        return openfst.read_att(path)
    lines = list(_filled(path))
    if lines and lines[0][1].startswith("{"):
        return _from_splearn(path, lines)
    if lines and lines[0][1].startswith("I:"):
        return _from_pautomac(path, lines)
    raise InputError(
        f"{path} is neither a PAutomaC model file nor scikit-splearn's JSON, nor named .att."
    )


def _from_pautomac(path: Path, lines: list[Line]) -> Automaton:
    """Parse PAutomaC's tables. The weight from q to r on a is (1 − F[q]) S[q, a] T[q, a, r]."""
    tables: dict[str, dict[tuple[int, ...], float]] = {name: {} for name in _ARITY}
    section = "I"
    for number, line in lines:
        if line[1:2] == ":" and line[0] in tables:
            section = line[0]
            continue
        try:
            indices, weight = _ENTRY.fullmatch(line).groups()  # type: ignore[union-attr]
            key = tuple(np.reshape(list(map(int, indices.split(","))), _ARITY[section]).tolist())
            tables[section][key] = float(weight)
        except (AttributeError, ValueError):
            problem = f"{excerpt(line)} is not an entry of the table {section}."
            raise InputError(f"{path}, line {number}: {problem}") from None
    states = 1 + max((q for table in tables.values() for key in table for q in key[::2]), default=0)
    symbols = sorted({key[1] for key in tables["T"]})
    require_dense(states, len(symbols), f"{path} names")
    initial, final = ([tables[name].get((q,), 0.0) for q in range(states)] for name in "IF")
    transitions = {symbol: np.zeros((states, states)) for symbol in symbols}
    for (q, symbol, r), weight in tables["T"].items():
        transitions[symbol][q, r] = (1 - final[q]) * tables["S"].get((q, symbol), 0) * weight
    return Automaton(initial, transitions, final)


def _from_splearn(path: Path, lines: list[Line]) -> Automaton:
    """Parse scikit-splearn's JSON, and convert its automaton to one that weighs whole strings."""
    try:
        saved = json.loads("\n".join(line for _, line in lines))["automaton"]
        arrays = saved["initial"], saved["final"], *saved["transitions"]
        initial, final, *matrices = (array["numpy.ndarray"]["values"] for array in arrays)
        statistic: Any = _STATISTICS.get(str(saved["type"]).strip().lower())
        if not statistic:
            known = ", ".join(_STATISTICS)
            raise InputError(f'its "type" is {excerpt(saved["type"])}, not one of {known}.')
        alphabet = as_symbols(saved.get("alphabet", range(len(matrices))))
        if not len(alphabet) == len(set(alphabet)) == len(matrices):
            raise InputError(f'its "alphabet" must name each of the {len(matrices)} matrices once.')
        transitions = dict(zip(alphabet, matrices, strict=True))
        return Automaton(initial, transitions, final).convert(statistic, "string")
    except json.JSONDecodeError as error:
        problem = f"line {lines[error.lineno - 1][0]} is not valid JSON ({error.msg})."
    except KeyError as error:
        problem = f"it lacks the key {error}."
    except InputError as error:
        problem = message_of(error)
    except (ValueError, LookupError, TypeError, RecursionError):
        problem = 'each array must be {"numpy.ndarray": {"values": …}}, as its Serializer writes.'
    raise InputError(f"{path} is not a scikit-splearn automaton: {problem}")


def to_splearn(automaton: Automaton) -> str:
    """Return the automaton as scikit-splearn's JSON, in which symbols are numbered from 0.

    If every symbol is a whole number below 100,000, that is its number. Otherwise the symbols are
    numbered in order, and their names are listed under "alphabet".
    """

    def array(values: NDArray[np.float64]) -> dict[str, Any]:
        """Wrap an array as scikit-splearn's Serializer does."""
        return {"numpy.ndarray": {"values": values.tolist(), "dtype": "float64"}}

    alphabet = automaton.alphabet
    numbered = all(re.fullmatch("0|[1-9][0-9]{0,4}", symbol) for symbol in alphabet)
    if numbered:
        alphabet = list(map(str, range(max(map(int, alphabet), default=-1) + 1)))
    zeros = np.zeros((automaton.states, automaton.states))
    saved = {
        "nbL": len(alphabet),
        "nbS": automaton.states,
        "initial": array(automaton.initial),
        "final": array(automaton.final),
        "transitions": [array(automaton.transitions.get(symbol, zeros)) for symbol in alphabet],
        "type": "classic",
    }
    return json.dumps({"automaton": saved if numbered else {**saved, "alphabet": alphabet}})


def _numbers(path: Path) -> Iterator[tuple[int, list[float]]]:
    """Yield (line number, values) for each line that is not blank; all must be finite numbers."""
    for number, line in _filled(path):
        try:
            yield number, np.asarray_chkfinite(line.split(), float).tolist()
        except ValueError:
            raise InputError(f"{path}, line {number}: {excerpt(line)} is not numbers.") from None


def read_solution(path: Path) -> NDArray[np.float64]:
    """Read the true probabilities in a PAutomaC solution file, which follow their count."""
    values = np.array([value for _, row in _numbers(path) for value in row])
    if len(values) < 2 or values[0] != len(values) - 1 or values.min() < 0 or not values[1:].any():
        problem = "must hold a count, and then that many probabilities."
        raise InputError(f"{option('solution', path)} {problem}")
    return values[1:]


def read_targets(path: Path) -> list[Target]:
    """Read a SPiCe targets file: each prefix's ideal DCG and true next-symbol probabilities.

    The end of a sequence, -1 in the file, becomes None.
    """
    targets = []
    for number, (best, *pairs) in _numbers(path):
        if len(pairs) % 2 or best <= 0:
            problem = "expected a positive denominator, then pairs of symbol and probability."
            raise InputError(f"{path}, line {number}: {problem}")
        symbols = (None if symbol < 0 else str(int(symbol)) for symbol in pairs[::2])
        targets.append((best, dict(zip(symbols, pairs[1::2], strict=True))))
    return targets
