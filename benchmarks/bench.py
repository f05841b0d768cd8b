"""Where a benchmark finds its data and leaves its results."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Bench:
    """A `small` run takes the same paths on little data, and leaves the docs alone.

    `released` is the Python of an environment that holds another version, whose times are printed
    and not published. `large` is a folder of 1,000 files of equal size.
    """

    data: Path
    scratch: Path
    docs: Path
    small: bool
    released: Path | None
    large: Path | None

    @classmethod
    @contextmanager
    def open(
        cls, small: bool, docs: Path | None, released: Path | None, large: Path | None
    ) -> Iterator[Bench]:
        data = Path(os.environ.get("HANKELSPAN_DATA", ROOT.parent / "shared" / "data")).resolve()
        if not data.is_dir():
            raise SystemExit(
                f"{data} does not exist. Set HANKELSPAN_DATA; see docs/performance.md."
            )
        with tempfile.TemporaryDirectory() as folder:
            docs = docs or (Path(folder) if small else ROOT / "docs")
            yield cls(data, Path(folder), docs, small, released, large)

    def pick(self, full: T, small: T) -> T:
        return small if self.small else full

    def limit(self, memory: str) -> tuple[str, ...]:
        """The flags that bound a worker's memory. A small run spares itself the cluster."""
        return "--memory-limit", memory, *self.pick((), ("--cluster", "none"))

    def war_and_peace(self, part: str = "all") -> Path:
        """Its non-blank lines, split in order into 80% train, 10% validation and 10% test."""
        text = (self.data / "warpeace" / "warpeace.txt").read_text("utf-8-sig")
        lines = [line for line in text.split("\n") if line.strip()]
        parts = {"train": lines[:40404], "validation": lines[40404:45455], "test": lines[45455:]}
        return self.write(f"warpeace-{part}.txt", parts.get(part, lines)[: self.pick(None, 400)])

    def tags(self, part: str = "train") -> Path:
        lines = (self.data / "pos" / f"ewt-{part}.txt").read_text().splitlines()
        return self.write(f"tags-{part}.txt", lines[: self.pick(None, 300)])

    def write(self, name: str, lines: Iterable[str]) -> Path:
        (self.scratch / name).write_text("".join(line + "\n" for line in lines), "utf-8")
        return self.scratch / name

    def picture(self, name: str, figure: Figure, description: str) -> str:
        (self.docs / "figures").mkdir(exist_ok=True)
        for axes in figure.axes:
            axes.grid(alpha=0.3)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
        figure.savefig(self.docs / "figures" / f"{name}.png", dpi=100)
        return f"![{description}](figures/{name}.png)"

    def publish(self, name: str, section: str) -> None:
        """Replace what stands between the benchmark's two comments in performance.md."""
        page = self.docs / "performance.md"
        if page.exists():
            marked = f"<!-- {name} -->\n{section}\n<!-- /{name} -->"
            pattern = f"(?s)<!-- {name} -->.*<!-- /{name} -->"
            page.write_text(re.sub(pattern, lambda _: marked, page.read_text("utf-8")), "utf-8")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(f"{c:,}" if type(c) is int else str(c) for c in cells) + " |"

    return "\n".join([line(header), line(["---"] * len(header)), *map(line, rows)])


def figure(panels: int = 1) -> Figure:
    from matplotlib.figure import Figure

    made = Figure(figsize=(4.8 * panels + 2.2, 3.8), layout="constrained")
    made.subplots(1, panels)
    return made
