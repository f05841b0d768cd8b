"""The command that compares two models."""

import math
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hankelspan.cli.flags import Json, Quiet
from hankelspan.cli.output import aligned, emit, emit_json, note
from hankelspan.text import cell, label

if TYPE_CHECKING:
    from hankelspan.api.comparison import Comparison

_LISTED = 12  # symbols that only one model has
_CAVEAT = """
The ± is the error of drawing from the models, and leaves out that of learning them:
models of two samples of one source differ too. For a yardstick, compare models of two
halves of one corpus.
"""


def compare(
    first: Annotated[str, Argument(metavar="A", help="A model file, or an automaton's.")],
    second: Annotated[str, Argument(metavar="B", help="Another.")],
    top: Annotated[int, Option(min=0, help="How many sequences to list.")] = 10,
    count: Annotated[
        int | None,
        Option("--count", "-n", min=1, help="Sequences to draw from each; by default up to 2,000."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds the draw.")] = 0,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure how far apart two models are, and list where they differ most.

    \b
    Examples:
      hankelspan compare january february
      hankelspan compare m 3.pautomac_model.txt --json
    """
    from hankelspan.api.comparison import compared

    found = compared(first, second, top, count, seed, partial(note, quiet=quiet))
    emit_json(_as_json(found)) if json else emit(_distances(found) + _differences(found))


def _as_json(found: "Comparison") -> dict[str, Any]:
    """JSON has no infinity, so that is null."""
    values = {key: None if value == math.inf else value for key, value in asdict(found).items()}
    keys = "symbols", "first", "second"
    return values | {"differences": [dict(zip(keys, d, strict=True)) for d in found.differences]}


def _distances(found: "Comparison") -> str:
    def bits(value: float, lacking: str) -> str:
        return f"{value:.4f} bits" if value < math.inf else f"infinite: {lacking}"

    estimate = f"{found.jensen_shannon:.4f} ± {found.jensen_shannon_error:.4f} bits"
    rows = [
        ["Jensen-Shannon", f"{estimate} between the two models, on a scale of 0 to 1"],
        ["KL(A ‖ B)", bits(found.kl, "B rules out sequences of A")],
        ["KL(B ‖ A)", bits(found.reverse_kl, "A rules out sequences of B")],
    ]
    if found.l2 is not None:
        rows.append(["L2", f"{found.l2:.4g}, exact"])
    for name, symbols in (("Only in A", found.only_first), ("Only in B", found.only_second)):
        more = f" and {len(symbols) - _LISTED:,} more" * (len(symbols) > _LISTED)
        rows += [[name, ", ".join(map(label, symbols[:_LISTED])) + more]] * bool(symbols)
    return aligned(rows) + _CAVEAT


def _differences(found: "Comparison") -> str:
    if not found.differences:
        return ""
    symbols = {symbol for sequence, *_ in found.differences for symbol in sequence}
    if all(len(symbol) == 1 and not symbol.isdigit() for symbol in symbols):
        gap = ""
    else:
        gap = ", " if any(" " in symbol for symbol in symbols) else " "
    rows = [
        [f"{p:.4g}", f"{q:.4g}", cell(gap.join(sequence)) or "⟨empty⟩"]
        for sequence, p, q in found.differences
    ]
    return "\n" + aligned([["in A", "in B", "sequence"], *rows])
