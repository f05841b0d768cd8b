"""The commands that use a model from `learn`."""

from dataclasses import asdict
from typing import Annotated

import typer

import hankelspan
from hankelspan.cli.flags import File, Json, Keywords, ModelPath, command
from hankelspan.cli.output import emit, emit_json, emit_row, streamed_input
from hankelspan.cli.summaries import model_text
from hankelspan.cli.tables import aligned, counted, separator_for
from hankelspan.notes import note
from hankelspan.options import usage
from hankelspan.options.declaration import select
from hankelspan.options.job import Help, place_cells
from hankelspan.options.reading import SEQUENCE_READING
from hankelspan.text import label


@command(
    Help(
        "Give each sequence's natural log-probability, its end included.",
        ["score m test.txt", "score m test.txt --by-symbol --json"],
    ),
    select(usage.ScoreOptions),
    SEQUENCE_READING,
)
def score(model: ModelPath, file: File, keywords: Keywords, json: Json = False) -> None:
    """Print each sequence's log-probability, from `Model.iter_scores`."""
    unseen = 0
    for result in hankelspan.Model.load(model).iter_scores(streamed_input(file), **keywords):
        unseen += result["unseen_symbols"]
        if json:
            emit_json(result)
        else:
            by_symbol = [f"{each:.4f}" for each in result.get("symbol_log_probabilities", ())]
            total = f"{result['log_probability']:.4f}"
            emit_row([*place_cells(result), total, *by_symbol])
    if unseen == 1:
        note("1 symbol was unseen in training; it is charged as very rare.")
    elif unseen:
        note(f"{unseen:,} symbols were unseen in training; each is charged as very rare.")


@command(
    Help(
        "Rank what may come after each prefix: the next symbol, or the whole rest.",
        [
            "predict m prefixes.txt --top 3",
            "predict m prefixes.txt --complete",
            "predict m open-cases.csv --eventually 'Reopen ticket'",
        ],
    ),
    select(usage.PredictOptions),
    SEQUENCE_READING,
)
def predict(model: ModelPath, file: File, keywords: Keywords, json: Json = False) -> None:
    """Print what is likely to follow each prefix, from `Model.iter_predictions`."""
    loaded = hankelspan.Model.load(model)
    separator = separator_for(loaded.alphabet)
    for result in loaded.iter_predictions(streamed_input(file), **keywords):
        if json:
            emit_json(result)
        else:
            emit_row([*place_cells(result), *_prediction_cells(result, separator)])


def _prediction_cells(result: Keywords, separator: str) -> list[str]:
    """Format one prefix's result of `Model.iter_predictions` as cells of a row.

    They hold a pattern's probability and error, the continuations, or the next symbols, whichever
    the result has. `separator` joins a continuation's symbols.
    """
    if "probability" in result:
        error = f"± {result['standard_error']:.2g}" if result["standard_error"] else "exact"
        return [f"{result['probability']:.4g}", error]
    if "continuations" in result:
        found = zip(result["continuations"], result["log_probabilities"], strict=True)
        return [f"{separator.join([*symbols, '⟨end⟩'])} {score:.4f}" for symbols, score in found]
    names = ("⟨end⟩" if symbol is None else label(symbol) for symbol in result["symbols"])
    ranking = zip(names, result["probabilities"], strict=True)
    return [f"{name} {probability:.3f}" for name, probability in ranking]


@command(
    Help(
        "Measure bits a symbol and next-symbol error, beside n-gram baselines.",
        ["evaluate m test.txt", "evaluate m 3.pautomac.test --solution 3.pautomac_solution.txt"],
    ),
    select(usage.EvaluateOptions),
    SEQUENCE_READING,
)
def evaluate(model: ModelPath, file: File, keywords: Keywords, json: Json = False) -> None:
    """Print how well a model and its baselines predict a file, from `Model.evaluate`."""
    result = hankelspan.Model.load(model).evaluate(streamed_input(file), **keywords)
    emit_json(asdict(result)) if json else emit(_evaluation_text(result))


def _evaluation_text(result: "hankelspan.Evaluation") -> str:
    """Return a table with a row for the model and for each baseline."""
    columns = {"bits a symbol": ("bits_per_symbol", ".4f"), "error rate": ("error_rate", ".2%")}
    if result.pautomac_score is not None:
        columns |= {"PAutomaC": ("pautomac_score", ".4f"), "excess": ("pautomac_excess", ".3%")}
    if result.ndcg5 is not None:
        columns["NDCG@5"] = ("ndcg5", ".4f")
    rows = [
        [name, *(format(getattr(each, key), style) for key, style in columns.values())]
        for name, each in {"model": result, **result.baselines}.items()
    ]
    sizes = f"{counted(result.sequences, 'sequence')}, {result.symbols:,} symbols and ends"
    table = aligned([["", *columns], *rows], right=True)
    return f"{sizes}, {result.unseen_symbols:,} unseen\n{table}"


@command(
    Help(
        "Draw sequences from a model, written as its corpus was.",
        ["sample m --count 5 --seed 1", "sample m --prompt 'the Emperor ' --temperature 0.7"],
    ),
    select(usage.SampleOptions),
)
def sample(
    model: ModelPath,
    keywords: Keywords,
    json: Annotated[bool, typer.Option("--json", help="Write a JSON array a line.")] = False,
) -> None:
    """Print random sequences, from the model's `sample_text`."""
    format = "jsonl" if json else None
    loaded = hankelspan.load(model)
    # `Model.load` refuses a model that cannot sample, and names the commands that take it.
    sampler = loaded if hasattr(loaded, "sample_text") else hankelspan.Model.load(model)
    for text in sampler.sample_text(format=format, **keywords):
        emit(text)


@command(
    Help("Describe a model, and plot a sequence model.", ["inspect m --plot m.png"]),
    select(usage.InspectOptions),
)
def inspect(model: ModelPath, keywords: Keywords, json: Json = False) -> None:
    """Print a model's description, from `hankelspan.inspect`."""
    description = hankelspan.inspect(model, **keywords)
    emit_json(description) if json else emit(model_text(description))


@command(
    Help(
        "Write a model for another tool, or draw it. Pictures need Graphviz.",
        [
            "export m m.svg",
            "export m m.att",
            "export m m.arpa --order 5",
            "export m m.json",
            "export run block.npz",
        ],
    ),
    select(usage.ExportOptions),
)
def export(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model file, or a basis's store.")
    ],
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help=".att for OpenFst; .arpa for n-gram tools; .json for scikit-splearn; .dot, .svg, "
            ".png or .pdf to draw; .pcfg for a grammar; "
            ".npz or .zarr for the block of a basis's store.",
        ),
    ],
    keywords: Keywords,
) -> None:
    """Convert or draw a model with `hankelspan.export`."""
    hankelspan.export(model, file, **keywords)
