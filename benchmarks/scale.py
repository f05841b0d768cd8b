"""A large corpus: ten times more of it, in one file, on more workers, and added to."""

import os
import shutil
import sys
from pathlib import Path

from xopen import xopen

from benchmarks.bench import Bench, table
from benchmarks.measure import MEMORY, Command, command


def large_files(bench: Bench, copies: bool = False) -> list[Path]:
    """The first 100 files of the large corpus, or with `copies` all of them."""
    if bench.small:
        lines = bench.war_and_peace().read_text("utf-8").splitlines()
        return [bench.write(f"part{i:02}.txt", lines[i::20]) for i in range(20)]
    if not bench.large:
        raise SystemExit("Give --large; see docs/performance.md.")
    return sorted(bench.large.resolve().iterdir())[: None if copies else 100]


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
    some = files[: len(files) * 3 // 10]
    rounds = [
        [command("basis", *some, *length, "--memory-limit", "2GB", "--workers", n) for n in (2, 1)]
        for _ in range(bench.pick(5, 1))
    ]
    two, one = (sorted(runs, key=_seconds)[len(runs) // 2] for runs in zip(*rounds, strict=True))
    rows.add("(a) `basis`, the first 30 files", two)
    rows.beside("on 1 worker", one, two, "a")
    packed = _joined(tenth, bench.scratch / "tenth.txt.gz")
    rows.add("the first 10 as one gzip file", command("basis", packed, *length, *limit))
    quick = bench.pick((), ("--kind", "window"))
    learned = command("learn", *tenth, "--model", bench.scratch / "large.model", *limit, *quick)
    model = "{kind}, length {max_length}, {states} states".format(**learned.result["model"])
    rows.add("`learn`, the first 10 files", learned, model)
    proteins = bench.data / "protein" / "ecoli.fasta"
    tight = command("basis", proteins, "-T", bench.pick(6, 3), *bench.limit("700MB"))
    rows.add("proteins, T=6, under 700 MB", tight)
    return rows.table()


def billion(bench: Bench) -> str:
    files, rows, limit = large_files(bench), _Rows(), bench.limit("2GB")
    store = bench.scratch / "large"

    def start_and_add(python: object) -> tuple[Command, Command]:
        """`basis` on all files but the last, and `add` of that one."""
        shutil.rmtree(store, ignore_errors=True)
        flags = "-T", bench.pick(8, 4), *limit, "--store", store
        os.sync()
        first = command("basis", *files[:-1], *flags, python=python)
        os.sync()
        return first, command("add", store, files[-1], *limit, python=python)

    if bench.released:
        print("the other version:", *map(_seconds, start_and_add(bench.released)), flush=True)
    whole, added = start_and_add(sys.executable)
    rows.add("(a) `basis`, 99 files", whole)
    rows.beside("`add` the 100th", added, whole, "a")
    rows.beside("`verify` that store", command("verify", store, *limit), whole, "a")
    return rows.table()


def _seconds(run: Command) -> float:
    return run.seconds
