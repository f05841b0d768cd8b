"""Open saved models, and exchange automata with other tools."""

from os import PathLike

from hankelspan.api import exports
from hankelspan.api.model import Model
from hankelspan.api.parameters import described
from hankelspan.api.solvers import KINDS, Solved
from hankelspan.api.tagger import Tagger
from hankelspan.automata.automaton import Automaton, check_automaton
from hankelspan.formats import exchange
from hankelspan.paths import as_path
from hankelspan.storage.modelfile import SavedModel, read_model


@described
def load(path: str | PathLike[str]) -> Model | Tagger | Solved:
    """Open a file written by `learn`, by any `train`, or by `save`.

    path: The model file.
    """
    return wrap(read_model(as_path(path)))


def wrap(saved: SavedModel) -> Model | Tagger | Solved:
    if saved.solver:
        return KINDS[saved.solver.kind](saved)
    return Model(saved) if saved.learned else Tagger(saved)


@described
def read_automaton(path: str | PathLike[str]) -> Automaton:
    """Import a PAutomaC model file, or scikit-splearn's JSON.

    path: The file.
    """
    return exchange.read_automaton(as_path(path))


@described
def write_automaton(
    automaton: Automaton,
    path: str | PathLike[str],
    *,
    threshold: float = 0.01,
    overwrite: bool = False,
) -> None:
    """Export an automaton for another tool.

    automaton: What to write; a model has `to_automaton()`.
    path: Ends in .json for scikit-splearn, or for a drawing in .dot, .gv, .svg, .png or .pdf.
    threshold: A drawing leaves out edges whose probability is below this.
    overwrite: Replace a file that is there.
    """
    check_automaton(automaton)
    exports.write(automaton, lambda: automaton, path, threshold, overwrite)
