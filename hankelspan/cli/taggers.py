"""The `tagger` commands."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hankelspan.cli import cluster_flags, flags, reading_flags
from hankelspan.cli.flags import File, Json, ModelPath, Quiet, with_groups
from hankelspan.cli.output import aligned, emit, emit_json, note
from hankelspan.cli.runs import start
from hankelspan.options.cluster import Cluster
from hankelspan.options.learning import Penalty, TableBasis, TaggerMethod, TaggerOptions
from hankelspan.options.reading import Reading

if TYPE_CHECKING:
    from hankelspan.api.streams import TaggerFile


@with_groups(reading=reading_flags.tagged_reading, cluster=cluster_flags.cluster)
def train(
    corpus: flags.Corpora,
    model: flags.NewModel,
    reading: Reading,
    cluster: Cluster,
    validation: flags.Validation = None,
    method: Annotated[
        TaggerMethod, Option(help="factored gives way to hmm where that is more accurate.")
    ] = "factored",
    tau: Annotated[float | None, Option(help="The penalty's weight. By default, chosen.")] = None,
    states: Annotated[int | None, Option(help="The rank, or the states to recover.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the data.")] = None,
    order: Annotated[int, Option(help="convex, spectral: k of the k-grams, 2 or 3.")] = 3,
    penalty: Annotated[
        Penalty | None, Option(help="convex: the norm; by default weighted.")
    ] = None,
    basis: Annotated[TableBasis, Option(help="convex: hankel ties in shorter grams.")] = "grams",
    seed: Annotated[int, Option(help="Seeds every random choice.")] = 0,
    store: flags.Store = None,
    overwrite: flags.Overwrite = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Train a tagger on input<TAB>tag rows, or on CoNLL-U.

    \b
    Examples:
      hankelspan tagger train train.conllu --model t
      hankelspan tagger train train.tsv --model t --validation dev.tsv --method convex
    """
    tagging = TaggerOptions(method, tau, states, epochs, order, penalty, basis, seed)
    request = {"corpus": corpus, "reading": reading, "validation": validation, "output": model}
    start(store, cluster, False, json, quiet, tagging=tagging, overwrite=overwrite, **request)


@with_groups(reading=reading_flags.tagged_reading)
def tag(model: ModelPath, file: File, reading: Reading, quiet: Quiet = False) -> None:
    """Tag a file, with or without a gold column, and write it in the same layout.

    \b
    Example:
      hankelspan tagger tag t words.tsv > tagged.tsv
    """
    for text in _open(model, quiet).tagged_text(file, reading):
        emit(text)


@with_groups(reading=reading_flags.tagged_reading)
def evaluate(
    model: ModelPath, file: File, reading: Reading, json: Json = False, quiet: Quiet = False
) -> None:
    """Measure accuracy by symbol and by sequence.

    \b
    Example:
      hankelspan tagger evaluate t test.conllu
    """
    found = _open(model, quiet).accuracy(file, reading)
    rows = [
        [name.replace("_", " "), format(value, ".2%" if "accuracy" in name else ",")]
        for name, value in found.items()
    ]
    emit_json(found) if json else emit(aligned(rows, right=True))


def _open(model: str, quiet: bool) -> "TaggerFile":
    from hankelspan.api.streams import TaggerFile

    return TaggerFile(model, partial(note, quiet=quiet))
