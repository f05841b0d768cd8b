"""The picture that `inspect --plot` draws."""

import warnings
from io import BytesIO
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch

from hankelspan.errors import option
from hankelspan.models.learned import Learned
from hankelspan.storage.durable import write_file
from hankelspan.text import visible

_STATES = 4
_ARCS = 16


def plot_model(learned: Learned, path: Path, overwrite: bool) -> None:
    """Write a picture of a model's singular values, validation curves and leading states."""
    kind = path.suffix.lower().removeprefix(".")
    figure = Figure(figsize=(15, 4.8), layout="constrained")
    for draw, axes in zip(
        (_draw_spectrum, _draw_validation, _draw_automaton), figure.subplots(1, 3), strict=True
    ):
        draw(axes, learned)
    with warnings.catch_warnings(action="ignore"):  # missing glyphs
        figure.savefig(picture := BytesIO(), format=kind, dpi=110)
    write_file(
        path,
        picture.getvalue(),
        overwrite,
        f"Give another {option('plot')}, or {option('overwrite', True)}.",
    )


def _draw_spectrum(axes: Axes, learned: Learned) -> None:
    """Plot the singular values on a logarithmic scale."""
    values = learned.singular_values
    axes.semilogy(np.arange(1, len(values) + 1), values, marker="." if len(values) < 130 else "")
    axes.set(title="Singular values", xlabel="index")
    axes.grid(alpha=0.3)


def _draw_validation(axes: Axes, learned: Learned) -> None:
    """Plot held-out bits against the number of states, a curve for each model kind and length."""
    scored = [c for c in learned.candidates if c.bits is not None]
    axes.set(title="Validation", xlabel="states", ylabel="held-out bits a symbol")
    if not scored:
        axes.text(0.5, 0.5, "nothing was held out", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    for (kind, length), group in groupby(scored, lambda c: (c.kind, c.max_length)):
        states, bits = zip(*((c.states, c.bits) for c in group), strict=True)
        axes.semilogx(states, bits, marker="o", markersize=4, label=f"{kind}, length {length}")
    chosen = learned.chosen
    axes.plot(
        chosen.states, chosen.bits or np.nan, "k*", markersize=13, fillstyle="none", label="chosen"
    )
    axes.legend(fontsize=8)
    axes.grid(alpha=0.3)


def _draw_automaton(axes: Axes, learned: Learned) -> None:
    """Draw the model's most important states on a circle, with their heaviest transitions."""
    states, transitions = learned.predictor.leading(_STATES)
    positions = np.exp(2j * np.pi * (np.arange(len(states)) / len(states) + 0.375))
    for state, position in zip(states, positions, strict=True):
        axes.add_patch(
            Circle(_point(position), 0.1, facecolor="#dbe9f6", edgecolor="black", zorder=3)
        )
        axes.text(*_point(position), str(state), ha="center", va="center", zorder=4)
    sizes = abs(transitions).max(0, initial=0)
    for flat in np.argsort(-sizes, axis=None)[:_ARCS]:
        source, target = divmod(int(flat), len(states))
        if sizes[source, target] > 0.005:
            symbol = int(abs(transitions[:, source, target]).argmax())
            name, weight = visible(learned.alphabet[symbol]), transitions[symbol, source, target]
            label = f"{name[:14]}: {weight:.2f}"
            _draw_arc(axes, positions[source], positions[target], label)
    title = f"{len(states)} of {learned.chosen.states} states, with each arc's heaviest symbol"
    axes.set(title=title, xlim=(-1.3, 1.3), ylim=(-1.2, 1.2), aspect="equal")
    axes.set_axis_off()


def _draw_arc(axes: Axes, source: complex, target: complex, label: str) -> None:
    """Draw a labelled arrow between two states, whose positions are complex numbers."""
    if source == target:
        ends, bend, gap = (source * (1.08 + 0.06j), source * (1.08 - 0.06j)), -1.8, 0
        middle = source * 1.34
    else:
        ends, bend, gap = (source, target), 0.15, 15
        middle = source + (0.3 - 0.063j) * (target - source)  # on the arc, clear of crossings
    style = {"arrowstyle": "-|>", "mutation_scale": 11, "color": "0.4"}
    style |= {"shrinkA": gap, "shrinkB": gap}
    axes.add_patch(FancyArrowPatch(*map(_point, ends), connectionstyle=f"arc3,rad={bend}", **style))  # type: ignore[arg-type]
    box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    axes.text(*_point(middle), label, ha="center", va="center", size=8, bbox=box, parse_math=False)


def _point(position: complex) -> tuple[float, float]:
    """Return a complex position as (x, y)."""
    return position.real, position.imag
