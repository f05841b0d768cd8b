"""The paper's experiments: every method against T, and ROW-SPAN against γ."""

from functools import partial
from pathlib import Path
from typing import Any

import hankelspan
from benchmarks.bench import Bench, figure, table
from benchmarks.measure import timed, timed_within
from benchmarks.peers import read
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.tally import tally
from hankelspan.hankel.counting.trie import Trie
from hankelspan.hankel.selection.baselines import select_baseline

REDUCERS = ("exact", "qr", "gauss", "random")
RIVALS = ("all", "length", "frequent", "random-cuts", "matching", "qr")
LIMIT = 20.0


def _corpora(bench: Bench) -> dict[str, tuple[Path, Any]]:
    return {"POS tags": (bench.tags(), "tokens"), "War and Peace": (bench.war_and_peace(), "chars")}


def _rival(path: Path, format: str, length: int, method: str) -> None:
    """Counting and choosing alone: `basis` would also compute the true ranks."""
    hankel = HankelSpec("substring", length)
    trie = Trie(tally(read(path, format), hankel), hankel, Branch())
    select_baseline(
        HankelBlock.count(trie, trie.rows), method, length // 2 if method == "length" else 10_000, 0
    )


def _span(path: Path, format: Any, length: int, reducer: Any) -> None:
    hankelspan.basis(path, format=format, max_length=length, reducer=reducer)


def time_against_length(bench: Bench) -> str:
    runs = {f"span, {reducer}": partial(_span, reducer=reducer) for reducer in REDUCERS}
    runs |= {method: partial(_rival, method=method) for method in RIVALS}
    picture = figure(2)
    for axes, (title, corpus) in zip(picture.axes, _corpora(bench).items(), strict=True):
        for name, run in runs.items():
            run(bench.tags("dev"), "tokens", 4)  # loads the kernels
            times = {}
            for length in bench.pick((3, 4, 5, 6, 8, 10), (2,)):
                if (seconds := timed_within(LIMIT, partial(run, *corpus, length))) is None:
                    break
                times[length] = seconds
            style = "o-" if name.startswith("span") else ".--"
            axes.semilogy(times.keys(), times.values(), style, label=name)
        axes.set(title=title, xlabel="T", ylabel="seconds")
    return bench.picture("methods", picture, "Time against T for each method")


def rival_ranks(bench: Bench) -> str:
    rows: dict[str, list[object]] = {method: [f"`{method}`"] for method in ("span", *RIVALS)}
    header = ["method"]
    for (name, (path, format)), length in zip(
        _corpora(bench).items(), bench.pick((6, 4), (2, 2)), strict=True
    ):
        header += [f"{name}, T={length}: block", "its rank"]
        for method, row in rows.items():
            found = hankelspan.basis(path, format=format, max_length=length, method=method)  # type: ignore[arg-type]
            row += [f"{len(found.prefixes):,} × {len(found.suffixes):,}", found.block_rank]
    return table(header, rows.values())


def against_gamma(bench: Bench) -> str:
    picture, gammas = figure(2), bench.pick((100, 300, 1000, 3000, 10_000, 30_000, 100_000), (300,))
    for name, (path, format) in _corpora(bench).items():
        select = partial(hankelspan.basis, path, format=format, max_length=bench.pick(5, 3))
        runs = [timed(partial(select, gamma=gamma)) for gamma in gammas]
        picture.axes[0].loglog(gammas, [seconds for seconds, _ in runs], "o-", label=name)
        picture.axes[1].loglog(gammas, [len(found.prefixes) for _, found in runs], "o-", label=name)
    for axes, measure in zip(picture.axes, ("seconds", "prefixes in the basis"), strict=True):
        axes.set(xlabel="γ", ylabel=measure)
    return bench.picture("gamma", picture, "Time and basis size against gamma")
