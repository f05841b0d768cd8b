"""Open saved models, and exchange automata with other tools."""

from os import PathLike

from hankelspan.api.model import Model
from hankelspan.api.parameters import public
from hankelspan.api.solvers import KINDS, Solved
from hankelspan.api.tagger import Tagger
from hankelspan.formats import exchange
from hankelspan.models.automaton import Automaton, check_automaton
from hankelspan.paths import as_path
from hankelspan.storage.durable import check_replaceable, replacing
from hankelspan.storage.guard import check_output
from hankelspan.storage.modelfile import SavedModel, read_model

_OPENING = 20  # characters that are the same in all exports of one format


@public
def load(path: str | PathLike[str]) -> Model | Tagger | Solved:
    """Open a file written by `learn`, by any `train`, or by `save`.

    path: The model file.
    """
    return wrap(read_model(as_path(path)))


def wrap(saved: SavedModel) -> Model | Tagger | Solved:
    if saved.solver:
        return KINDS[saved.solver.kind](saved)
    return Model(saved) if saved.learned else Tagger(saved)


@public
def read_automaton(path: str | PathLike[str]) -> Automaton:
    """Import a PAutomaC model file, or scikit-splearn's JSON.

    path: The file.
    """
    return exchange.read_automaton(as_path(path))


@public
def write_automaton(
    automaton: Automaton,
    path: str | PathLike[str],
    *,
    threshold: float = 0.01,
    overwrite: bool = False,
) -> None:
    """Export an automaton for another tool.

    automaton: What to write; a model has `to_automaton()`.
    path: Ends in .json for scikit-splearn, or in .dot or .gv for Graphviz.
    threshold: Graphviz leaves out weights below this.
    overwrite: Replace any file. Without it, only an earlier export is replaced.
    """
    check_automaton(automaton)
    file = as_path(path)
    text = exchange.exported(automaton, file, threshold)
    check_output(file, "The file", [])
    if not overwrite:
        check_replaceable(file, text[:_OPENING].encode(), "Give another file, or --overwrite.")
    with replacing(file) as stream:
        stream.write(text.encode())
