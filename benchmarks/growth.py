"""Time and memory at ten times the size, on corpora of awkward shapes."""

from collections.abc import Callable

import numpy as np

from benchmarks.bench import Bench, table
from benchmarks.measure import command
from hankelspan.limits import format_bytes


def _one_symbol(size: int) -> list[str]:
    return ["a" * size]


def _dna(size: int) -> list[str]:
    return ["".join(np.random.default_rng(0).choice(list("ACGT"), size))]


def _zipf(size: int) -> list[str]:
    return [" ".join(map(str, row)) for row in np.random.default_rng(0).zipf(1.5, (size // 20, 20))]


_SHAPES: list[tuple[str, Callable[[int], list[str]], str]] = [
    ("one symbol on one line", _one_symbol, "--statistic string"),
    ("random DNA on one line", _dna, "-T 5"),
    ("Zipf tokens", _zipf, "--format tokens -T 2"),
]


def growth(bench: Bench) -> str:
    sizes, rows = bench.pick((1_000_000, 10_000_000), (2000,)), []
    for name, make, flags in _SHAPES[: bench.pick(None, 1)]:
        rows.append([name, f"`{flags}`"])
        for size in sizes:
            corpus = bench.write("grown.txt", make(size))
            run = command("basis", corpus, *flags.split(), "--cluster", "none")
            rows[-1].append(f"{run.seconds:.1f} s, {format_bytes(run.total_bytes)}")
    return table(["corpus", "flags", *(f"{size:,} symbols" for size in sizes)], rows)
