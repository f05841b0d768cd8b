"""Write a model or an automaton for another tool, or as a drawing."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from hankelspan.automata.acceptor import Acceptor
from hankelspan.automata.automaton import Automaton
from hankelspan.automata.drawing import Drawn, picture, to_dot
from hankelspan.errors import InputError, option
from hankelspan.exchange import arpa, openfst
from hankelspan.exchange.automata import to_splearn
from hankelspan.models import exporting
from hankelspan.models.learned import Learned
from hankelspan.notes import note
from hankelspan.options.usage import ExportOptions
from hankelspan.paths import as_path
from hankelspan.storage.durable import OTHER_FILE, atomic_output, refuse_existing_file, write_file
from hankelspan.storage.guard import check_output

_GRAPHS = ".dot", ".gv"
PICTURES = ".svg", ".png", ".pdf"
_FOR_TOOLS = {".att": "OpenFst", ".arpa": "n-grams", ".json": "scikit-splearn"}


def draw(drawn: Drawn, path: str | PathLike[str], options: ExportOptions) -> None:
    """Write the state diagram of a model or automaton, in the format of the path's suffix."""
    _write_drawing(drawn, _checked(path, options, (), for_tools=False), options)


def write_model(
    drawn: Drawn,
    learned: Learned,
    path: str | PathLike[str],
    options: ExportOptions,
    inputs: Sequence[str],
) -> None:
    """Export or draw a sequence model in the format that the path's suffix names.

    `drawn` is the public model, used for drawings, and `learned` its content, used for exports. The
    path may not be one of the files `inputs`.

    An .att file has the model's exact probabilities, and an .arpa file a back-off approximation.
    A .json file has `Model.to_automaton()`, which may be unsmoothed or only one part of a blend.
    """
    file = _checked(path, options, inputs)
    if file.suffix.lower() == ".arpa":
        _write_arpa(learned, file, options)
    elif openfst.is_att(file):
        _write_att(exporting.exact_acceptor(learned), file, options, inputs)
    elif file.suffix.lower() == ".json":
        _write_splearn(learned.predictor.to_automaton(learned.alphabet), file, options)
    else:
        _write_drawing(drawn, file, options)


def write_automaton(
    automaton: Automaton,
    path: str | PathLike[str],
    options: ExportOptions,
    inputs: Sequence[str] = (),
) -> None:
    """Export or draw an automaton in the format that the path's suffix names.

    The path may not be one of the files `inputs`.
    """
    file = _checked(path, options, inputs)
    if file.suffix.lower() == ".arpa":
        raise InputError("An automaton has no n-grams to write as .arpa. Export it as .att.")
    if openfst.is_att(file):
        _write_att(Acceptor.of(automaton), file, options, inputs)
    elif file.suffix.lower() == ".json":
        _write_splearn(automaton, file, options)
    else:
        _write_drawing(automaton, file, options)


def _checked(
    path: str | PathLike[str], options: ExportOptions, inputs: Sequence[str], for_tools: bool = True
) -> Path:
    """Return the path of an export, after checking that it is writable and not one of `inputs`.

    Its suffix must be a drawing's or, with `for_tools`, that of another tool's format.
    `options.order` is refused unless the suffix is .arpa.
    """
    file = as_path(path)
    suffix, tools = file.suffix.lower(), _FOR_TOOLS if for_tools else {}
    check_output(file, "The file", inputs)
    if suffix not in (*tools, *_GRAPHS, *PICTURES):
        known = [*(f"{ending} ({tool})" for ending, tool in tools.items()), *_GRAPHS, *PICTURES]
        raise InputError(f"{file} must end in one of {', '.join(known)} (Graphviz).")
    refuse_order(file, options)
    return file


def refuse_order(file: Path, options: ExportOptions) -> None:
    """Refuse the option `order` for any file but an .arpa."""
    if options.order and file.suffix.lower() != ".arpa":
        raise InputError(f"{option('order')} is only for an .arpa file.")


def _write_drawing(drawn: Drawn, file: Path, options: ExportOptions) -> None:
    """Write a state diagram: as DOT text to .dot or .gv, and otherwise rendered by Graphviz."""
    suffix, diagram = file.suffix.lower(), drawn._diagram(float(options.threshold))
    content = to_dot(diagram).encode() if suffix in _GRAPHS else picture(diagram, suffix[1:])
    write_file(file, content, options.overwrite, OTHER_FILE)


def _write_splearn(automaton: Automaton, file: Path, options: ExportOptions) -> None:
    """Write the automaton to `file` in the JSON format of the library scikit-splearn."""
    write_file(file, to_splearn(automaton).encode(), options.overwrite, OTHER_FILE)


def _write_att(
    acceptor: Acceptor, file: Path, options: ExportOptions, inputs: Sequence[str]
) -> None:
    """Write an acceptor as OpenFst text to `file`, and its symbol table beside it.

    Neither is written if one is refused. Negative weights are refused, as is replacing one of the
    files `inputs`.
    """
    if acceptor.is_signed:
        raise InputError(
            "The automaton has negative weights, which the log semiring of an .att file cannot "
            f"hold. Export it as .json; a model learnt with {option('refine', True)} has none."
        )
    table_file = openfst.table_of(file)
    check_output(table_file, "The symbol table", [*inputs, file])
    text, table = (part.encode() for part in openfst.to_att(acceptor))
    if not options.overwrite and table_file.is_file() and table_file.read_bytes() != table:
        refuse_existing_file(table_file, OTHER_FILE)
    write_file(file, text, options.overwrite, OTHER_FILE)
    write_file(table_file, table, options.overwrite, OTHER_FILE)


def _write_arpa(learned: Learned, file: Path, options: ExportOptions) -> None:
    """Write the model as a back-off n-gram model in ARPA format, up to `options.order`.

    Without `options.overwrite`, an existing file is refused before the conversion starts.
    """
    longest = exporting.longest_ngrams(learned)
    if not options.overwrite:
        refuse_existing_file(file, OTHER_FILE)
    if options.order and options.order > longest:
        note(f"The model has no n-grams longer than {longest}, so neither has the file.")
    model = exporting.backoff_model(learned, options.order, learned.knows(arpa.UNKNOWN))
    with atomic_output(file, lambda _: options.overwrite) as stream:
        stream.writelines(piece.encode() for piece in arpa.arpa_text(model, learned.alphabet))
