"""Open, describe and export model files, and exchange automata with other tools."""

from importlib import import_module
from typing import Any, cast

from hankelspan.api import exports, importing
from hankelspan.api.learners import TrainedLearner
from hankelspan.api.model import Model
from hankelspan.api.parameters import documented
from hankelspan.api.summaries import summarize_model
from hankelspan.api.tagger import Tagger
from hankelspan.automata.automaton import Automaton, check_automaton
from hankelspan.errors import InputError, option
from hankelspan.formats import exchange
from hankelspan.jobs import LEARNERS
from hankelspan.options.declaration import select
from hankelspan.options.running import Path
from hankelspan.options.usage import ExportOptions, InspectOptions
from hankelspan.paths import as_path
from hankelspan.storage.guard import check_output
from hankelspan.storage.modelfile import SavedModel, read_model


def load(path: Path) -> Model | Tagger | TrainedLearner:
    """Open a file written by `learn`, by any `train`, or by `save`.

    path: The model file.
    """
    return wrap_model(read_model(as_path(path)))


def wrap_model(saved: SavedModel) -> Model | Tagger | TrainedLearner:
    """Wrap the content of a model file in its job's public class."""
    if saved.solver:
        result = getattr(import_module("hankelspan"), LEARNERS[saved.solver.kind].result)
        return cast(TrainedLearner, result(saved))
    return Model(saved) if saved.learned else Tagger(saved)


@documented(select(InspectOptions))
def inspect(path: Path, *, plot: Path | None = None, overwrite: bool = False) -> dict[str, Any]:
    """Describe a model, as `inspect --json` does.

    path: A model file, or an automaton's.
    """
    if plot and as_path(plot).suffix.lower() not in exports.PICTURES:
        raise InputError(f"{option('plot', plot)} must end in .png, .svg or .pdf.")
    if plot:
        check_output(plot, option("plot"), [str(path)])
    if automaton := importing.automaton_in(as_path(path)):
        if plot:
            exports.write(automaton, None, plot, ExportOptions(overwrite=overwrite))
        return importing.summarize_automaton(automaton)
    saved = read_model(as_path(path))
    if saved.learned is None:
        if plot:
            raise InputError(
                f"{option('plot')} draws sequence models, and {path} is a {saved.kind}."
            )
        return summarize_model(saved)
    if plot:
        from hankelspan.api.plots import plot_model

        plot_model(saved.learned, as_path(plot), overwrite)
    return summarize_model(saved) | {
        "alphabet": saved.learned.alphabet,
        "singular_values": saved.learned.singular_values.tolist(),
    }


@documented(select(ExportOptions))
def export(model: Path, path: Path, *, threshold: float = 0.01, overwrite: bool = False) -> None:
    """Draw the model in a file, or write its automaton for another tool.

    model: A model file, or an automaton's.
    path: Ends in .json for scikit-splearn, or for a drawing in .dot, .gv, .svg, .png or .pdf.
    """
    options = ExportOptions(threshold, overwrite)
    source = importing.automaton_in(as_path(model)) or load(model)
    if isinstance(source, Model):
        exports.write(source, source.to_automaton, path, options, [str(model)])
    else:
        automaton = source if isinstance(source, Automaton) else source.to_automaton()
        exports.write(automaton, lambda: automaton, path, options, [str(model)])


def read_automaton(path: Path) -> Automaton:
    """Import a PAutomaC model file, or scikit-splearn's JSON.

    path: The file.
    """
    return exchange.read_automaton(as_path(path))


@documented(select(ExportOptions))
def write_automaton(
    automaton: Automaton, path: Path, *, threshold: float = 0.01, overwrite: bool = False
) -> None:
    """Export an automaton for another tool.

    automaton: What to write; a model has `to_automaton()`.
    path: Ends in .json for scikit-splearn, or for a drawing in .dot, .gv, .svg, .png or .pdf.
    """
    check_automaton(automaton)
    exports.write(automaton, lambda: automaton, path, ExportOptions(threshold, overwrite))
