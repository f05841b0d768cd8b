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


def _learn(bench: Bench, train: Path, *options: object) -> tuple[hankelspan.Model, str]:
    if bench.small:
        train = bench.write(train.name, ["300 0", *train.read_text().splitlines()[1:301]])
        options += ("--cluster", "none", "-T", 3)
    path = bench.scratch / "model"
    run = command("learn", train, "--model", path, "--overwrite", *options)
    model, found = hankelspan.load(path), run.result["model"]
    assert isinstance(model, hankelspan.Model)
    return model, f"{found['kind']}, {found['max_length']}, {found['states']}"


def pautomac(bench: Bench) -> str:
    folder, rows, excesses = bench.data / "pautomac", [], []
    for known in _published(folder)[bench.pick(slice(None), slice(1, 2))]:
        stem, cells = folder / f"{known['problem']}.pautomac", []
        found = [
            float(known[peer]) / float(known["minimum"]) - 1 for peer in ("sp2learn", "winner")
        ]
        for options in ((), ("--refine",)):
            store = bench.scratch / stem.name
            model, chosen = _learn(bench, Path(f"{stem}.train"), "--store", store, *options)
            result = model.evaluate(
                f"{stem}.test", solution=f"{stem}_solution.txt", baselines=False
            )
            found.append(result.pautomac_excess or 0)
            cells.append(chosen)
        excesses.append(found)
        rows.append([known["problem"], *(f"{x:.2%}" for x in found), cells[0]])
    for name, summary in (("**median**", median), ("**worst**", max)):
        rows.append(
            [name, *(f"{summary(column):.3%}" for column in zip(*excesses, strict=True)), ""]
        )
    header = ["problem", "Sp2Learn", "winner", "spectral", "`--refine`", "kind, length, states"]
    return table(header, rows)
