"""A diagram as a Graphviz graph, as a picture, and in a notebook."""

from __future__ import annotations

import html
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle

from hankelspan.automata.diagram import END, START, THRESHOLD, Diagram, Edge
from hankelspan.errors import InputError, RunError
from hankelspan.text import visible

_PAGE = "7.5,10"  # inches
_NAME = 100  # characters of a symbol
_CROWDED, _LINE = 500, 24  # above so many characters of symbols in all, lines are this short
_DARK = "#22384d"
# A label has the colour of its edge, which tells whose it is where several pass.
_HUES = "#1f6fb2", "#b5540b", "#2a7f3f", "#8a4fa8", "#b03050", "#0e7c86", "#77691a"
_SMALL = 0.01  # a rest below this is not shown
_INSTALL = "Install Graphviz, so that its program dot is on the PATH"


class Drawn:
    """What a notebook shows as its diagram, or without Graphviz as a line that says so."""

    def _diagram(self, threshold: float) -> Diagram:
        raise NotImplementedError

    def _repr_svg_(self) -> str | None:
        return picture(self._diagram(THRESHOLD), "svg").decode() if shutil.which("dot") else None

    def _repr_html_(self) -> str | None:
        hint = f"<code>{html.escape(repr(self))}</code><br>{_INSTALL}, to see it drawn."
        return None if shutil.which("dot") else hint


def to_dot(diagram: Diagram) -> str:
    import graphviz

    graph, font = graphviz.Digraph(graph_attr={"rankdir": "TB"}), {"fontname": "Helvetica"}
    caption = _label(" ", *diagram.caption.split("\n"))
    graph.attr(label=caption, size=_PAGE, fontsize="10", fontcolor="gray35", pad="0.2", **font)
    graph.attr(ranksep="0.55", nodesep="0.3")
    graph.attr("node", shape="box", style="rounded,filled", fillcolor="#dbe9f6", color="#5b7fa3")
    graph.attr("node", fontsize="11", width="0.6", height="0.4", margin="0.1,0.07", **font)
    graph.attr("edge", fontsize="11", arrowsize="0.7", **font)
    crowded = sum(len(edge.symbol or "") for edge in diagram.edges) > _CROWDED
    arcs, width = defaultdict(list), _LINE if crowded else 2 * _NAME
    for edge in diagram.edges:
        arcs[edge.source, edge.target].append(edge)
    for state in dict.fromkeys([START, *(target for _, target in arcs)]):
        ends = {"fillcolor": _DARK, "fontcolor": "white", "height": "0.3"} if state < 0 else {}
        lines = _box(state, arcs.pop((state, state), []), diagram.rest.get(state, 0), width)
        graph.node(_name(state), _label(*lines), **ends)
    traffic = {arc: sum(edge.traffic for edge in edges) for arc, edges in arcs.items()}
    hues, busiest = cycle(_HUES), max(traffic.values(), default=1)
    for (source, target), edges in arcs.items():
        share = traffic[source, target] / busiest
        colour = _DARK if share > 0.5 else next(hues)
        graph.edge(
            _name(source), _name(target), _label(*(f"  {x}" for x in _lines(edges, width))),
            penwidth=f"{0.7 + 3.3 * share**0.75:.2f}", weight=str(1 + int(20 * share)),
            color=colour, fontcolor=colour,
        )  # fmt: skip
    return str(graph.source)


def picture(diagram: Diagram, format: str) -> bytes:
    """`format` is one of Graphviz's, such as svg, png or pdf."""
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
    """Graphviz reads backslash escapes and HTML entities in a label."""
    import graphviz

    escaped = (graphviz.escape(line.replace("&", "&amp;")) for line in lines)
    return graphviz.nohtml("\\n".join(escaped))  # type: ignore[no-any-return]


def _name(state: int) -> str:
    return {START: "start", END: "end"}.get(state, str(state))


def _box(state: int, loops: list[Edge], rest: float, width: int) -> list[str]:
    """Loops are listed in their state, because Graphviz runs other edges through their labels."""
    title = _name(state) + ", stays here on" * bool(loops)
    return [title, *_lines(loops, width), *[f"(other: {rest:.2g})"] * (rest >= _SMALL)]


def _lines(edges: list[Edge], width: int) -> Iterator[str]:
    """A name that is longer than `width` is wrapped between words."""
    for source, symbol, _, weight, _ in edges:
        if symbol is not None:
            name = visible(symbol if len(symbol) <= _NAME else symbol[: _NAME - 1] + "…")
            wrapped = textwrap.wrap(name, width, break_long_words=False, break_on_hyphens=False)
            *first, last = wrapped if len(name) > width and wrapped else [name]
            yield from (*first, f"{last}: {weight:.2g}")
        elif source != START or f"{weight:.2g}" != "1":
            yield f"{weight:.2g}"
