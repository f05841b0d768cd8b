"""Render a diagram as Graphviz source, as a picture, and in a notebook."""

from __future__ import annotations

import html
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle

from hankelspan.automata.diagram import END, START, THRESHOLD, Diagram, Edge
from hankelspan.errors import InputError, RunError
from hankelspan.text import duration, visible

_PAGE_INCHES = "7.5,10"
_MAX_SYMBOL_LENGTH = 100
_CROWDED_CHARACTERS = 500  # with more characters of symbols in all, labels are wrapped
_CROWDED_WIDTH = 24
_DARK = "#22384d"
# A label has the colour of its edge, which tells whose it is where several pass.
_HUES = "#1f6fb2", "#b5540b", "#2a7f3f", "#8a4fa8", "#b03050", "#0e7c86", "#77691a"
_MIN_REST = 0.01  # a state's undrawn weight is shown only from this on
_INSTALL = "Install Graphviz, so that its program dot is on the PATH"


class Drawn:
    """A mixin that makes a notebook show the object's diagram."""

    def _diagram(self, threshold: float) -> Diagram:
        """Return the diagram without edges lighter than `threshold`. Subclasses must define it."""
        raise NotImplementedError

    def _repr_svg_(self) -> str | None:
        """Return the drawing for a notebook, or None if Graphviz is not installed."""
        return picture(self._diagram(THRESHOLD), "svg").decode() if shutil.which("dot") else None

    def _repr_html_(self) -> str | None:
        """Return a hint to install Graphviz for a notebook, or None if it is installed."""
        hint = f"<code>{html.escape(repr(self))}</code><br>{_INSTALL}, to see it drawn."
        return None if shutil.which("dot") else hint


def to_dot(diagram: Diagram) -> str:
    """Return a diagram's source in Graphviz's DOT language. Busier edges are drawn thicker."""
    import graphviz

    graph = graphviz.Digraph(graph_attr={"rankdir": "TB"})
    font = {"fontname": "Helvetica"}
    caption = _label(" ", *diagram.caption.split("\n"))
    graph.attr(
        label=caption, size=_PAGE_INCHES, fontsize="10", fontcolor="gray35", pad="0.2", **font
    )
    graph.attr(ranksep="0.55", nodesep="0.3")
    graph.attr("node", shape="box", style="rounded,filled", fillcolor="#dbe9f6", color="#5b7fa3")
    graph.attr("node", fontsize="11", width="0.6", height="0.4", margin="0.1,0.07", **font)
    graph.attr("edge", fontsize="11", arrowsize="0.7", **font)
    crowded = sum(len(edge.symbol or "") for edge in diagram.edges) > _CROWDED_CHARACTERS
    width = _CROWDED_WIDTH if crowded else 2 * _MAX_SYMBOL_LENGTH
    arcs = defaultdict(list)
    for edge in diagram.edges:
        arcs[edge.source, edge.target].append(edge)
    for state in dict.fromkeys([START, *(target for _, target in arcs)]):
        style = {"fillcolor": _DARK, "fontcolor": "white", "height": "0.3"} if state < 0 else {}
        lines = _node_lines(state, arcs.pop((state, state), []), diagram.rest.get(state, 0), width)
        graph.node(_node_name(state), _label(*lines), **style)
    traffic = {arc: sum(edge.traffic for edge in edges) for arc, edges in arcs.items()}
    hues = cycle(_HUES)
    busiest = max(traffic.values(), default=1)
    for (source, target), edges in arcs.items():
        load = traffic[source, target] / busiest
        colour = _DARK if load > 0.5 else next(hues)
        graph.edge(
            _node_name(source),
            _node_name(target),
            _label(*(f"  {x}" for x in _edge_lines(edges, width))),
            penwidth=f"{0.7 + 3.3 * load**0.75:.2f}",
            weight=str(1 + int(20 * load)),
            color=colour,
            fontcolor=colour,
        )
    return str(graph.source)


def picture(diagram: Diagram, format: str) -> bytes:
    """Render a diagram with the program `dot`, in a Graphviz `format` such as svg, png or pdf."""
    import graphviz

    source = to_dot(diagram)
    if format == "png":
        source = source.replace("{\n", "{\n\tdpi=150\n", 1)
    try:
        return bytes(graphviz.pipe("dot", format, source.encode(), quiet=True))
    except graphviz.ExecutableNotFound:
        raise InputError(
            f"A .{format} drawing needs Graphviz. {_INSTALL}, or write .dot."
        ) from None
    except graphviz.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip()
        raise RunError(f"Graphviz could not draw the .{format}: {cause}") from None


def _label(*lines: str) -> str:
    """Join lines into a label, escaping the backslashes and HTML entities that Graphviz reads."""
    import graphviz

    escaped = (graphviz.escape(line.replace("&", "&amp;")) for line in lines)
    return graphviz.nohtml("\\n".join(escaped))  # type: ignore[no-any-return]


def _node_name(state: int) -> str:
    """Return "start", "end" or the number of the state."""
    return {START: "start", END: "end"}.get(state, str(state))


def _node_lines(state: int, loops: list[Edge], rest: float, width: int) -> list[str]:
    """Return the lines of a state's box: its name, its loops, and its undrawn weight `rest`.

    Loops are listed in the box because Graphviz runs other edges through their labels. Their
    symbols are wrapped at `width` characters.
    """
    title = f"{_node_name(state)}, stays here on" if loops else _node_name(state)
    lines = [title, *_edge_lines(loops, width)]
    if rest >= _MIN_REST:
        lines.append(f"(other: {rest:.2g})")
    return lines


def _edge_lines(edges: list[Edge], width: int) -> Iterator[str]:
    """Yield the lines that label `edges`: "symbol: weight", or the weight of a start or an end.

    A symbol longer than `width` is wrapped between words, and a very long one is truncated. A start
    of weight 1 gets no label. Any median wait follows in brackets.
    """
    for source, symbol, _, weight, _, wait in edges:
        if symbol is not None:
            name = visible(
                symbol
                if len(symbol) <= _MAX_SYMBOL_LENGTH
                else symbol[: _MAX_SYMBOL_LENGTH - 1] + "…"
            )
            wrapped = textwrap.wrap(name, width, break_long_words=False, break_on_hyphens=False)
            *first, last = wrapped if len(name) > width and wrapped else [name]
            waited = "" if wait is None else f" ({duration(wait)})"
            yield from (*first, f"{last}: {weight:.2g}{waited}")
        elif source != START or f"{weight:.2g}" != "1":
            yield f"{weight:.2g}"
