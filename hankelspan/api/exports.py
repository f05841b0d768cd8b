"""Write a model or an automaton for another tool, or as a drawing."""

from collections.abc import Callable, Iterable
from numbers import Real
from os import PathLike

from hankelspan.errors import InputError
from hankelspan.formats.exchange import to_splearn
from hankelspan.models.automaton import Automaton
from hankelspan.models.drawing import Drawn, picture, to_dot
from hankelspan.paths import as_path
from hankelspan.storage.durable import check_replaceable, replacing
from hankelspan.storage.guard import check_output

_GRAPHS = ".dot", ".gv"
PICTURES = ".svg", ".png", ".pdf"
_OPENING = 20  # bytes that are the same in all exports of one text format


def write(
    drawn: Drawn, weights: Callable[[], Automaton] | None, path: str | PathLike[str],
    threshold: float, overwrite: bool, inputs: Iterable[str] = (),
) -> None:  # fmt: skip
    """The suffix of `path` names the format: a drawing or, if there are `weights`, those as JSON.

    A picture does not show who made it, so only the very same one is replaced without `overwrite`.
    """
    file = as_path(path)
    suffix = file.suffix.lower()
    if not (isinstance(threshold, Real) and threshold >= 0):
        raise InputError(f"--threshold is {threshold!r}; it must be a number, at least 0.")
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
    if not overwrite:
        opening = content if suffix in PICTURES else content[:_OPENING]
        check_replaceable(file, opening, "Give another file, or --overwrite.")
    with replacing(file) as stream:
        stream.write(content)
