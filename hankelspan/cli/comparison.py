"""The command that compares two models, or two corpora."""

import math
from dataclasses import asdict
from typing import Annotated

import typer

import hankelspan
from hankelspan.cli.flags import Json, Keywords, command
from hankelspan.cli.output import emit, emit_json
from hankelspan.cli.tables import Rows, aligned, separator_for
from hankelspan.options import usage
from hankelspan.options.declaration import select
from hankelspan.options.job import Help
from hankelspan.options.reading import SEQUENCE_READING
from hankelspan.paths import as_path
from hankelspan.text import cell, label

_LISTED = 12  # of the symbols that only one model has
_CAVEAT = """
The ± is the error of drawing from the models, and leaves out that of learning them:
models of two samples of one source differ too. To test for that, compare the two
corpora themselves.
"""


@command(
    Help(
        "Measure how far apart two models are; or test whether two corpora have the same source.",
        [
            "compare january.csv february.csv",
            "compare old.model new.model",
            "compare m 3.pautomac_model.txt --json",
        ],
    ),
    select(usage.CompareOptions),
    SEQUENCE_READING,
)
def compare(
    first: Annotated[
        str, typer.Argument(metavar="A", help="A model's or an automaton's file; or a corpus.")
    ],
    second: Annotated[str, typer.Argument(metavar="B", help="Another of the same kind.")],
    keywords: Keywords,
    json: Json = False,
) -> None:
    """Print how two models or two corpora differ, from `hankelspan.compare`."""
    result = hankelspan.compare(as_path(first), as_path(second), **keywords)
    if isinstance(result, hankelspan.Drift):
        emit_json(asdict(result)) if json else emit(_drift_text(result))
    elif json:
        emit_json(_comparison_json(result))
    else:
        emit(_distances_text(result) + _differences_text(result))


def _drift_text(result: "hankelspan.Drift") -> str:
    """Format a drift test of two corpora: its p-value, and the transitions that changed most."""
    rows = [
        ["Sequences", "{:,} in A, {:,} in B".format(*result.sequences)],
        [
            "p-value",
            f"{result.p_value:.2g} for the same source, by {result.permutations:,} permutations",
        ],
        *_one_sided_rows(result),
    ]
    table = [["a sequence of A", "of B", "p-value", "transition"]]
    for change in result.transitions:
        source = "⟨start⟩" if change["from"] is None else label(change["from"])
        target = "⟨end⟩" if change["to"] is None else label(change["to"])
        rates = (f"{change[side]:.3f}" for side in ("first", "second"))
        table.append([*rates, f"{change['p_value']:.2g}", f"{source} → {target}"])
    return aligned(rows) + ("\n" + aligned(table) if result.transitions else "")


def _one_sided_rows(result: "hankelspan.Comparison | hankelspan.Drift") -> Rows:
    """Return the table rows "Only in A" and "Only in B", listing symbols that the other lacks.

    A row that would list nothing is left out.
    """
    rows = []
    for name, symbols in (("Only in A", result.only_first), ("Only in B", result.only_second)):
        if symbols:
            more = f" and {len(symbols) - _LISTED:,} more" if len(symbols) > _LISTED else ""
            rows.append([name, ", ".join(map(label, symbols[:_LISTED])) + more])
    return rows


def _comparison_json(result: "hankelspan.Comparison") -> Keywords:
    """Return a comparison as JSON values. JSON has no infinity, so that becomes null."""
    values = {key: None if value == math.inf else value for key, value in asdict(result).items()}
    keys = "symbols", "first", "second"
    return values | {"differences": [dict(zip(keys, d, strict=True)) for d in result.differences]}


def _distances_text(result: "hankelspan.Comparison") -> str:
    """Return a table of the distances, and of the symbols that only one model has."""
    estimate = f"{result.jensen_shannon:.4f} ± {result.jensen_shannon_error:.4f} bits"
    rows = [["Jensen-Shannon", f"{estimate} between the two models, on a scale of 0 to 1"]]
    for p, q, bits in (("A", "B", result.kl), ("B", "A", result.reverse_kl)):
        infinite = f"infinite: {q} rules out sequences of {p}"
        rows.append([f"KL({p} ‖ {q})", f"{bits:.4f} bits" if bits < math.inf else infinite])
    if result.l2 is not None:
        rows.append(["L2", f"{result.l2:.4g}, exact"])
    return aligned(rows + _one_sided_rows(result)) + _CAVEAT


def _differences_text(result: "hankelspan.Comparison") -> str:
    """Return a table of the sequences whose probabilities differ most."""
    if not result.differences:
        return ""
    separator = separator_for(
        {symbol for sequence, *_ in result.differences for symbol in sequence}
    )
    rows = [
        [f"{p:.4g}", f"{q:.4g}", cell(separator.join(sequence)) or "⟨empty⟩"]
        for sequence, p, q in result.differences
    ]
    return "\n" + aligned([["in A", "in B", "sequence"], *rows])
