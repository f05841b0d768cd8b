"""Write a model or an automaton for another tool, or as a drawing."""

from collections.abc import Callable, Iterable
from os import PathLike

from hankelspan.automata.automaton import Automaton
from hankelspan.automata.drawing import Drawn, picture, to_dot
from hankelspan.errors import InputError, option
from hankelspan.formats.exchange import to_splearn
from hankelspan.options.usage import ExportOptions
from hankelspan.paths import as_path
from hankelspan.storage.durable import write_file
from hankelspan.storage.guard import check_output

_GRAPHS = ".dot", ".gv"
PICTURES = ".svg", ".png", ".pdf"


def write(
    drawn: Drawn,
    weights: Callable[[], Automaton] | None,
    path: str | PathLike[str],
    options: ExportOptions,
    inputs: Iterable[str] = (),
) -> None:
    """Write a drawing of `drawn`, or the automaton that `weights` returns, by the path's suffix.

    The file may not be one of `inputs`.
    """
    file = as_path(path)
    suffix = file.suffix.lower()
    check_output(file, "The file", inputs)
    if suffix == ".json" and weights:
        content = to_splearn(weights()).encode()
    elif suffix in _GRAPHS:
        content = to_dot(drawn._diagram(float(options.threshold))).encode()
    elif suffix in PICTURES:
        content = picture(drawn._diagram(float(options.threshold)), suffix[1:])
    else:
        known = [".json (scikit-splearn)"] if weights else []
        known += [*_GRAPHS, *PICTURES]
        raise InputError(f"{file} must end in one of {', '.join(known)} (Graphviz).")
    remedy = f"Give another file, or {option('overwrite', True)}."
    write_file(file, content, options.overwrite, remedy)
