"""The commands that use a learned model."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hankelspan.cli import descriptions, reading_flags
from hankelspan.cli.comparing import compare
from hankelspan.cli.flags import File, Json, ModelPath, Quiet, with_groups
from hankelspan.cli.output import Rows, aligned, counted, emit, emit_json, note, place_of
from hankelspan.options.reading import Reading
from hankelspan.text import cell, label

if TYPE_CHECKING:
    from hankelspan.api.importing import Facts
    from hankelspan.api.streams import ModelFile
    from hankelspan.formats.records import Record


@with_groups(reading=reading_flags.reading)
def score(
    model: ModelPath,
    file: File,
    reading: Reading,
    by_symbol: Annotated[bool, Option("--by-symbol", help="Add each symbol's score.")] = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Give each sequence's natural log-probability, its end included.

    \b
    Examples:
      hankelspan score m test.txt
      hankelspan score m test.txt | sort -k2 -g | head
    """
    unseen = 0
    for batch in _open(model, quiet).scores(file, reading):
        unseen += int(batch.unseen.sum())
        columns = batch.records, batch.totals.tolist(), batch.unseen.tolist(), batch.bounds[:-1]
        for record, total, count, first in zip(*columns, strict=True):
            last = first + len(record.symbols)
            each = batch.symbols[first : last + 1].tolist() if by_symbol else []
            if json:
                found = {**place_of(record), "log_probability": total, "unseen_symbols": count}
                emit_json(found | ({"symbol_log_probabilities": each} if by_symbol else {}))
            else:
                cells = [f"{total:.4f}", *_name(record), *(f"{x:.4f}" for x in each)]
                emit("\t".join([str(record.line), *cells]) + "\n")
    if unseen:
        were, each = ("was", "it") if unseen == 1 else ("were", "each")
        fact = f"{counted(unseen, 'symbol')} {were} unseen in training"
        note(f"{fact}; {each} is charged as very rare.", quiet)


@with_groups(reading=reading_flags.reading)
def predict(
    model: ModelPath,
    file: File,
    reading: Reading,
    top: Annotated[int, Option(min=1, help="How many symbols to list.")] = 5,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Rank what may come after each prefix.

    \b
    Example:
      echo 'the Empe' | hankelspan predict m - --top 3
    """
    for record, ranking in _open(model, quiet).rankings(file, reading, top):
        if json:
            symbols, probabilities = zip(*ranking, strict=True)
            emit_json({**place_of(record), "symbols": symbols, "probabilities": probabilities})
        else:
            cells = (f"{'⟨end⟩' if s is None else label(s)} {p:.3f}" for s, p in ranking)
            emit("\t".join([str(record.line), *_name(record), *cells]) + "\n")


@with_groups(reading=reading_flags.reading)
def evaluate(
    model: ModelPath,
    file: File,
    reading: Reading,
    solution: Annotated[
        str | None, Option(metavar="PATH", help="A PAutomaC solution file for FILE.")
    ] = None,
    targets: Annotated[
        str | None, Option(metavar="PATH", help="A SPiCe target file for FILE.")
    ] = None,
    baselines: Annotated[bool, Option(help="Show n-gram models beside the model.")] = True,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure bits a symbol and next-symbol error, beside n-gram baselines.

    \b
    Examples:
      hankelspan evaluate m test.txt
      hankelspan evaluate m 3.pautomac.test --solution 3.pautomac_solution.txt
    """
    result = _open(model, quiet).evaluation(file, reading, solution, targets, baselines)
    emit_json(asdict(result)) if json else emit(descriptions.evaluation_text(result))


def sample(
    model: ModelPath,
    count: Annotated[int, Option("--count", "-n", min=0, help="How many sequences.")] = 10,
    seed: Annotated[int | None, Option(help="Makes the draw repeatable.")] = None,
    max_length: Annotated[int | None, Option(help="Cut sequences at this length.")] = None,
    prompt: Annotated[
        str | None,
        Option(metavar="TEXT", help="What each sequence begins with. Commas part a log's events."),
    ] = None,
    temperature: Annotated[
        float, Option(help="Below 1 favours likely symbols; 0 always takes the likeliest.")
    ] = 1.0,
    json: Annotated[bool, Option("--json", help="Write a JSON array a line.")] = False,
    quiet: Quiet = False,
) -> None:
    """Draw sequences from a model, written as its corpus was.

    \b
    Examples:
      hankelspan sample m --count 5 --seed 1
      hankelspan sample m --prompt 'the Emperor ' --temperature 0.7
    """
    for text in _open(model, quiet).sample_text(count, seed, max_length, prompt, temperature, json):
        emit(text)


def inspect(
    model: ModelPath,
    plot: Annotated[
        str | None, Option(metavar="PATH", help="Draw to this .png, .svg or .pdf file.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the plot's file.")] = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Describe a model; plot its singular values, validation curve and leading states.

    \b
    Example:
      hankelspan inspect m --plot m.png
    """
    from hankelspan.api import importing, streams

    saved = streams.inspect(model, plot, overwrite)
    if isinstance(saved, importing.Facts):
        rows, found = _automaton_rows(saved), {"kind": "imported", **saved._asdict()}
    else:
        rows, found = descriptions.model_rows(saved), descriptions.model_json(saved)
        if learned := saved.learned:
            sizes = counted(learned.sequences, "sequence"), counted(learned.symbols, "symbol")
            corpus = ["Corpus", f"{', '.join(sizes)}, read as {saved.reading.format}"]
            rows = [*[corpus] * bool(learned.sequences), _alphabet_row(learned.alphabet), *rows]
            values = learned.singular_values.tolist()
            found |= {"alphabet": learned.alphabet, "singular_values": values}
    emit_json(found) if json else emit(aligned(rows))


def export(
    model: ModelPath,
    file: Annotated[
        str,
        Argument(
            metavar="FILE", help=".json for scikit-splearn; .dot, .svg, .png or .pdf to draw."
        ),
    ],
    threshold: Annotated[
        float, Option(help="Draw no edge less likely than this. Lower it to see more states too.")
    ] = 0.01,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE.")] = False,
    quiet: Quiet = False,
) -> None:
    """Draw a model, or write its automaton for another tool. Pictures need Graphviz.

    \b
    Examples:
      hankelspan export m m.svg
      hankelspan export m m.json
    """
    from hankelspan.api import streams

    streams.export(model, file, threshold, overwrite)


def _open(model: str, quiet: bool) -> "ModelFile":
    from hankelspan.api.streams import ModelFile

    return ModelFile(model, partial(note, quiet=quiet))


def _alphabet_row(alphabet: list[str]) -> list[str]:
    shown = " ".join(map(label, alphabet[:40])) + " …" * (len(alphabet) > 40)
    return ["Alphabet", f"{len(alphabet):,}: {shown}"]


def _automaton_rows(facts: "Facts") -> Rows:
    total = "have no finite sum" if facts.total is None else f"sum to {facts.total:.7g}"
    return [
        _alphabet_row(facts.alphabet),
        ["Model", f"imported automaton, {counted(facts.states, 'state')}"],
        ["Weights", total + "; some entries are negative" * facts.negative_entries],
    ]


def _name(record: "Record") -> list[str]:
    return [cell(record.name)] if record.name else []


COMMANDS = score, predict, evaluate, sample, inspect, export, compare
