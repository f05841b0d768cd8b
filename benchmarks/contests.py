"""PAutomaC, with default settings."""

import csv
from pathlib import Path
from statistics import median

import hankelspan
from benchmarks.bench import Bench, table
from benchmarks.measure import command


def _published(folder: Path) -> list[dict[str, str]]:
    with (folder / "published.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _timed(bench: Bench, train: Path, *options: object) -> tuple[hankelspan.Model, str, float]:
    if bench.small:
        train = bench.write(train.name, ["300 0", *train.read_text().splitlines()[1:301]])
        options += ("--cluster", "none", "-T", 3)
    path = bench.scratch / "model"
    run = command("learn", train, "--model", path, "--overwrite", *options)
    model, found = hankelspan.load(path), run.result["model"]
    assert isinstance(model, hankelspan.Model)
    return model, f"{found['kind']}, {found['max_length']}, {found['states']}", run.seconds


def _learn(bench: Bench, train: Path, *options: object) -> tuple[hankelspan.Model, str]:
    return _timed(bench, train, *options)[:2]


def pautomac(bench: Bench) -> str:
    """`--refine` goes on in the store of the run without it, so its seconds are those of both."""
    folder, rows, columns = bench.data / "pautomac", [], []
    for known in _published(folder)[bench.pick(slice(None), slice(1, 2))]:
        stem, cells, seconds = folder / f"{known['problem']}.pautomac", [], 0.0
        found = [
            float(known[peer]) / float(known["minimum"]) - 1 for peer in ("sp2learn", "winner")
        ]
        for options in ((), ("--refine",)):
            store = bench.scratch / stem.name
            model, chosen, took = _timed(bench, Path(f"{stem}.train"), "--store", store, *options)
            result = model.evaluate(
                f"{stem}.test", solution=f"{stem}_solution.txt", baselines=False
            )
            found.append(result.pautomac_excess or 0)
            cells.append(chosen)
            seconds += took
        columns.append([*found, seconds])
        excesses = (f"{x:.3%}" for x in found)
        rows.append([known["problem"], *excesses, f"{seconds:.0f}", model.states, cells[0]])
    for name, summary in (("**median**", median), ("**worst**", max)):
        *found, seconds = map(summary, zip(*columns, strict=True))
        rows.append([name, *(f"{x:.3%}" for x in found), f"{seconds:.0f}", "", ""])
    header = ["problem", "Sp2Learn", "winner", "default", "`--refine`", "its seconds", "its states"]
    return table([*header, "default's kind, length, states"], rows)
