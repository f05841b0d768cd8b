"""Is the basis right, and how fast is it found?"""

import csv
import sys
from functools import partial
from statistics import median

import numpy as np
from scipy.linalg.lapack import dgetrf
from scipy.sparse.csgraph import maximum_bipartite_matching

from benchmarks.bench import Bench, table
from benchmarks.measure import MEMORY, command, timed
from benchmarks.peers import numpy_hankel, read
from hankelspan.limits import format_bytes
from hankelspan.linalg.exact import dense_eliminator, reduce_exactly
from hankelspan.linalg.peel import peel
from hankelspan.linalg.qr import pivot_columns


def ranks(bench: Bench) -> str:
    with (bench.data / "ranks.tsv").open() as file:
        references = list(csv.DictReader(file, delimiter="\t"))
    rows = []
    for known in bench.pick(references, references[6:7]):
        options = ["--format", known["format"], "--statistic", known["statistic"]]
        options += ["--max-length", known["max_length"]] if known["max_length"] else []
        run = command("basis", bench.data / known["corpus"], *options, *bench.limit("4GB"))
        sizes = [run.result[key] for key in ("rows", "columns", "nonzeros", "rank")]
        expected = [int(known[key]) for key in ("rows", "columns", "nonzeros", "rank")]
        if sizes != expected or not run.result["minimal"]:
            raise SystemExit(f"{known} was not reproduced: {run.result}")
        names = known["corpus"], known["statistic"], known["max_length"] or "none"
        rows.append([*names, sizes[0], *sizes[2:]])
    found = table(["corpus", "statistic", "T", "rows", "non-zeros", "rank"], rows)
    return found + "\n\n" + _hard_core(bench)


def _hard_core(bench: Bench) -> str:
    length, store = bench.pick(8, 3), bench.scratch / "proteins"
    proteins, limit = bench.data / "protein" / "ecoli.fasta", bench.limit("4GB")
    run = command("basis", proteins, "-T", length, "--store", store, *limit)
    command("verify", store, *limit)
    found = run.result
    return (
        f"The proteins at T={length} ({found['nonzeros']:,} non-zeros) finish "
        f"under `--memory-limit 4GB`, with no process above {format_bytes(run.peak_bytes)} and "
        f"{format_bytes(run.total_bytes)} in all. The basis "
        f"has {found['prefixes']:,} prefixes, is {'' if found['minimal'] else 'not '}minimal, and "
        "passes `verify`."
    )


def alone(bench: Bench) -> str:
    corpus, rows = read(bench.war_and_peace(), "chars"), []
    reduce_exactly(numpy_hankel(corpus, 4), dense_eliminator(np.inf))  # loads the kernels

    def compare(
        work: str, peer: str, ours: tuple[float, int], theirs: tuple[float, int | str]
    ) -> None:
        times = f"{ours[0]:.3f}", peer, f"{theirs[0]:.2f}", theirs[1], f"{theirs[0] / ours[0]:.3g}"
        rows.append([work, ours[1], *times])

    matrix = numpy_hankel(corpus, 5)
    exact = timed(lambda: len(reduce_exactly(matrix, dense_eliminator(np.inf)).rows), 5)
    qr = timed(lambda: len(pivot_columns(matrix)), 2)
    compare("War and Peace, T=5", "SuiteSparseQR", exact, qr)
    matrix = numpy_hankel(corpus, 10)
    exact = timed(lambda: len(reduce_exactly(matrix, dense_eliminator(np.inf)).rows), 3)
    matching = timed(lambda: int((maximum_bipartite_matching(matrix) >= 0).sum()), 2)
    compare("War and Peace, T=10", "SciPy's matching", exact, matching)
    proteins = read(bench.data / "protein" / "ecoli.fasta", "fasta")
    core = peel(numpy_hankel(proteins, bench.pick(6, 4)))[1].matrix
    square = np.asfortranarray(np.random.default_rng(0).random(core.shape))
    finish = timed(lambda: len(reduce_exactly(core, dense_eliminator(np.inf)).rows), 2)
    lapack = timed(lambda: dgetrf(square), 2)[0], "none"
    name = f"the proteins' core at T=6, {core.shape[0]:,} rows"
    compare(name, "LAPACK's `dgetrf`", finish, lapack)
    return table(["matrix", "rank", "seconds", "peer", "its seconds", "its rank", "speed-up"], rows)


def whole_command(bench: Bench) -> str:
    text, rows = bench.war_and_peace(), []
    small = bench.scratch / "small.txt"
    small.write_text(text.read_text("utf-8")[:50_000], "utf-8")
    for python in filter(None, (sys.executable, bench.released)):
        command("basis", text, "-T", bench.pick(12, 2), python=python)  # compiles the kernels

    def peer(length: int) -> object:
        return maximum_bipartite_matching(numpy_hankel(read(text, "chars"), length))

    for corpus, length in [(small, 5), *((text, n) for n in bench.pick(range(3, 13), [4]))]:
        runs, others, peers = [], [], []
        for _ in range(bench.pick(5, 1)):
            runs.append(command("basis", corpus, "-T", length))
            if bench.released:
                others.append(command("basis", corpus, "-T", length, python=bench.released).seconds)
            if length in (4, 10):
                peers.append(timed(partial(peer, length))[0])
        ours, compared = median(run.seconds for run in runs), ""
        if others:
            print(f"{corpus.name}, T={length}: {ours / median(others):.2f} of the other version")
        if peers:
            theirs = median(peers)
            compared = f"{theirs:.1f} ({theirs / ours:.1f}×)"
        name = "its first 50 kB" if corpus == small else "War and Peace"
        rows.append(
            [name, length, runs[0].result["nonzeros"], f"{ours:.1f}", runs[0].memory, compared]
        )
    return table(["corpus", "T", "non-zeros", "seconds", MEMORY, "NumPy and matching"], rows)
