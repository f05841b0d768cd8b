"""Write a model or an automaton for another tool, or as a drawing."""

from collections.abc import Callable, Iterable
from numbers import Real
from os import PathLike

from hankelspan.automata.automaton import Automaton
from hankelspan.automata.drawing import Drawn, picture, to_dot
from hankelspan.errors import InputError, option
from hankelspan.formats.exchange import to_splearn
from hankelspan.paths import as_path
from hankelspan.storage.durable import write_file
from hankelspan.storage.guard import check_output

_GRAPHS = ".dot", ".gv"
PICTURES = ".svg", ".png", ".pdf"


def write(
    drawn: Drawn, weights: Callable[[], Automaton] | None, path: str | PathLike[str],
    threshold: float, overwrite: bool, inputs: Iterable[str] = (),
) -> None:  # fmt: skip
    """The suffix of `path` names the format: a drawing, or any `weights` as JSON."""
    file = as_path(path)
    suffix = file.suffix.lower()
    if not (isinstance(threshold, Real) and threshold >= 0):
        raise InputError(
            f"{option('threshold')} is {threshold!r}; it must be a number, at least 0."
        )
    check_output(file, "The file", inputs)
    if suffix == ".json" and weights:
        content = to_splearn(weights()).encode()
    elif suffix in _GRAPHS:
        content = to_dot(drawn._diagram(float(threshold))).encode()
    elif suffix in PICTURES:
        content = picture(drawn._diagram(float(threshold)), suffix[1:])
    else:
        known = [".json (scikit-splearn)"] * bool(weights) + [*_GRAPHS, *PICTURES]
        raise InputError(f"{file} must end in one of {', '.join(known)} (Graphviz).")
    write_file(file, content, overwrite, f"Give another file, or {option('overwrite', True)}.")
