"""Open, describe and export model files, and exchange automata with other tools."""

from importlib import import_module
from typing import Any, cast

from hankelspan.api import exports, importing
from hankelspan.api.blocks import export_block
from hankelspan.api.learner_files import export_learner, has_files, import_learner
from hankelspan.api.learners import Classifier, TrainedLearner
from hankelspan.api.model import Model
from hankelspan.api.parameters import documented
from hankelspan.api.summaries import summarize_model
from hankelspan.api.tagger import Tagger
from hankelspan.automata.automaton import Automaton, check_automaton
from hankelspan.errors import InputError, option
from hankelspan.exchange import automata as exchange
from hankelspan.jobs import LEARNERS
from hankelspan.options.declaration import select
from hankelspan.options.running import Path
from hankelspan.options.usage import ExportOptions, InspectOptions
from hankelspan.paths import as_path
from hankelspan.storage.guard import check_output
from hankelspan.storage.modelfile import SavedModel, read_model
from hankelspan.storage.store import names_a_store


def load(path: Path) -> Model | Tagger | TrainedLearner:
    """Open a file written by `learn`, by any `train`, or by `save`.

    path: The model file, a grammar's .pcfg, or an automaton's file, as `Model.load` opens it.
    """
    if exchange.holds_automaton(as_path(path)):
        return Model.load(path)
    return wrap_model(import_learner(as_path(path)) or read_model(as_path(path)))


def wrap_model(saved: SavedModel) -> Model | Tagger | TrainedLearner:
    """Wrap the content of a model file in its job's public class."""
    if saved.solver:
        result = getattr(import_module("hankelspan"), LEARNERS[saved.solver.kind].result)
        return cast(TrainedLearner, result(saved))
    return Model(saved) if saved.learned else Tagger(saved)


@documented(select(InspectOptions))
def inspect(path: Path, *, plot: Path | None = None, overwrite: bool = False) -> dict[str, Any]:
    """Describe a model, as `inspect --json` does.

    path: A model file, a grammar's .pcfg, or an automaton's file.
    """
    if plot and as_path(plot).suffix.lower() not in exports.PICTURES:
        raise InputError(f"{option('plot', plot)} must end in .png, .svg or .pdf.")
    if plot:
        check_output(plot, option("plot"), [str(path)])
    if automaton := importing.automaton_in(as_path(path)):
        if plot:
            exports.draw(automaton, plot, ExportOptions(overwrite=overwrite))
        return importing.summarize_automaton(automaton)
    saved = import_learner(as_path(path)) or read_model(as_path(path))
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
def export(
    model: Path | Model | Tagger | TrainedLearner | Automaton,
    path: Path,
    *,
    order: int | None = None,
    label: str | None = None,
    threshold: float = 0.01,
    overwrite: bool = False,
) -> None:
    """Write a model for another tool, or draw it.

    A tagger, classifier or regressor is written as its `to_automaton()`, and so is a sequence model
    in .json. That automaton's weights may differ from the model's own predictions.

    model: A model or an automaton, or the file of either; or the store of a `basis`.
    path: Ends in .att for OpenFst, with a symbol table beside it in .syms; in .arpa for a back-off
        n-gram model; in .json for scikit-splearn; or, to draw, in .dot, .gv, .svg, .png or .pdf.
        A grammar's ends in .pcfg, for NLTK.
        For a store's selected block, it ends in .npz or .zarr.
    """
    options = ExportOptions(threshold, overwrite, order, label)
    if isinstance(model, Model | Tagger | TrainedLearner | Automaton):
        source, inputs = model, []
    elif names_a_store(as_path(model)):
        export_block(as_path(model), as_path(path), options)
        return
    else:
        source, inputs = importing.automaton_in(as_path(model)) or load(model), [str(model)]
    if label is not None:
        if not isinstance(source, Classifier):
            raise InputError(f"{option('label')} is only for a classifier.")
        exports.write_automaton(source.to_automaton(label), path, options, inputs)
    elif isinstance(source, Model):
        exports.write_model(source, source._learned, path, options, inputs)
    elif isinstance(source, TrainedLearner) and has_files(source._saved):
        exports.refuse_order(as_path(path), options)
        export_learner(source._saved, as_path(path), overwrite, inputs)
    else:
        automaton = source if isinstance(source, Automaton) else source.to_automaton()
        exports.write_automaton(automaton, path, options, inputs)


def read_automaton(path: Path) -> Automaton:
    """Import OpenFst's .att, a PAutomaC model file, or scikit-splearn's JSON.

    path: The file.
    """
    return exchange.read_automaton(as_path(path))


@documented(select(ExportOptions))
def write_automaton(
    automaton: Automaton, path: Path, *, threshold: float = 0.01, overwrite: bool = False
) -> None:
    """Export an automaton for another tool.

    automaton: What to write; a model has `to_automaton()`.
    path: Ends in .att or .json, or in the suffix of a drawing, as for `export`.
    """
    check_automaton(automaton)
    exports.write_automaton(automaton, path, ExportOptions(threshold, overwrite))
