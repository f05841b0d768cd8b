"""The first runs after an installation, when no kernel is compiled yet."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench, table
from benchmarks.measure import command_line, timed

_FROM_PYTHON = "import hankelspan, sys; hankelspan.learn(open(sys.argv[1]).read().splitlines())"


def first_run(bench: Bench) -> str:
    lines = bench.war_and_peace().read_text("utf-8").splitlines()[: bench.pick(600, 20)]
    corpus = bench.write("pages.txt", lines)
    ours, theirs = [], []
    for _ in range(bench.pick(3, 1)):
        ours.append(_learn_twice(bench, corpus, sys.executable))
        if bench.released:
            theirs.append(_learn_twice(bench, corpus, bench.released))
    if theirs:
        share = median(map(sum, ours)) / median(map(sum, theirs))
        print(f"the other version: {theirs}; this one takes {share:.2f} of its time")
    seconds = (f"{median(each):.1f}" for each in zip(*ours, strict=True))
    return table(["by command, from an empty cache", "then from Python"], [list(seconds)])


def _learn_twice(bench: Bench, corpus: Path, python: object) -> list[float]:
    """The seconds of `learn` by command and then from Python. A small run keeps the usual cache."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | bench.pick({"NUMBA_CACHE_DIR": folder}, {})
        run = partial(subprocess.run, env=environment, cwd=folder, capture_output=True, check=True)
        commands = (
            command_line("learn", corpus, "--model", "model", python=python),
            [str(python), "-c", _FROM_PYTHON, str(corpus)],
        )
        return [timed(partial(run, command))[0] for command in commands]
