"""A large corpus: ten times more of it, in one file, on more workers, and added to."""

import os
import shutil
from pathlib import Path

from xopen import xopen

from benchmarks.bench import Bench, table
from benchmarks.measure import MEMORY, Command, command


def large_files(bench: Bench) -> list[Path]:
    if bench.small:
        lines = bench.war_and_peace().read_text("utf-8").splitlines()
        return [bench.write(f"part{i:02}.txt", lines[i::20]) for i in range(20)]
    if not bench.large:
        raise SystemExit("Give --large; see docs/performance.md.")
    return sorted(bench.large.resolve().iterdir())


def _joined(files: list[Path], path: Path) -> Path:
    with xopen(path, "wb") as whole:
        for file in files:
            whole.write(file.read_bytes())
    return path


class _Rows(list[list[object]]):
    def add(self, name: str, run: Command, remark: str = "") -> None:
        if run.result.get("minimal") is False and "model" not in run.result:
            raise SystemExit(f"{name}: the basis is not minimal.")
        self.append([name, run.result.get("rank") or "", f"{run.seconds:.1f}", run.memory, remark])

    def beside(self, name: str, run: Command, other: Command, letter: str) -> None:
        same = run.result.get("rows") == other.result["rows"]
        if same and run.result["rank"] != other.result["rank"]:
            raise SystemExit(f"{name}: the rank differs from that of ({letter}).")
        self.add(name, run, f"{run.seconds / other.seconds:.2f} of ({letter})")

    def table(self) -> str:
        return table(["run", "rank", "seconds", MEMORY, ""], self)


def scale(bench: Bench) -> str:
    files, rows, limit = large_files(bench), _Rows(), bench.limit("2GB")
    tenth, length = files[: len(files) // 10], ("-T", bench.pick(8, 4))
    rounds = [
        [command("basis", *tenth, *length, "--memory-limit", "2GB", "--workers", n) for n in (2, 1)]
        for _ in range(bench.pick(5, 1))
    ]
    two, one = (sorted(runs, key=_seconds)[len(runs) // 2] for runs in zip(*rounds, strict=True))
    rows.add("(a) `basis`, the first 10 files", two)
    rows.beside("on 1 worker", one, two, "a")
    released = command("basis", *tenth, *length, *bench.limit("4GB"), python=bench.first_release())
    rows.beside("by the first release", released, two, "a")
    packed = _joined(tenth, bench.scratch / "tenth.txt.gz")
    rows.beside("as one gzip file", command("basis", packed, *length, *limit), two, "a")
    quick = bench.pick((), ("--kind", "window"))
    learned = command("learn", *tenth, "--model", bench.scratch / "large.model", *limit, *quick)
    model = "{kind}, length {max_length}, {states} states".format(**learned.result["model"])
    rows.add("`learn`, the first 10 files", learned, model)
    proteins = bench.data / "protein" / "ecoli.fasta"
    tight = command("basis", proteins, "-T", bench.pick(6, 3), *bench.limit("700MB"))
    rows.add("proteins, T=6, under 700 MB", tight)
    return rows.table()


def billion(bench: Bench) -> str:
    """Other tenants of a machine only ever add time, so the quicker of two runs is taken."""
    files, rows, limit = large_files(bench), _Rows(), bench.limit("2GB")
    flags = "-T", bench.pick(8, 4), *limit
    single, store = _joined(files, bench.scratch / "whole.txt"), bench.scratch / "large"

    def afresh(*arguments: object, start: Path | None = None) -> Command:
        shutil.rmtree(store, ignore_errors=True)
        if start:
            shutil.copytree(start, store, copy_function=os.link)  # no stored file is ever rewritten
        os.sync()
        return command(*arguments)

    command("basis", *files[:-1], *flags, "--store", before := bench.scratch / "before")
    corpora = files[: len(files) // 10], files, [single]
    rounds = [
        [afresh("basis", *corpus, *flags, "--store", store) for corpus in corpora]
        + [afresh("add", store, files[-1], *limit, start=before)]
        for _ in range(bench.pick(2, 1))
    ]
    print([[round(run.seconds, 1) for run in runs] for runs in rounds], flush=True)
    tenth, whole, joined, added = (min(runs, key=_seconds) for runs in zip(*rounds, strict=True))
    rows.add("(a) `basis`, the first 10 files", tenth)
    rows.beside("(b) `basis`, all 100 files", whole, tenth, "a")
    rows.beside("as one file", joined, whole, "b")
    rows.beside("`add` the 100th file", added, whole, "b")
    rows.beside("`verify` that store", command("verify", store, *limit), whole, "b")
    return rows.table()


def _seconds(run: Command) -> float:
    return run.seconds
