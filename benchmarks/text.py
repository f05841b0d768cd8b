"""Models of War and Peace, beside modified Kneser-Ney, KenLM and scikit-splearn."""

import json
import math
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import hankelspan
from benchmarks.bench import Bench, table
from benchmarks.kneserney import best_order
from benchmarks.measure import command, timed
from benchmarks.words import kenlm

_KENLM_ORDER = 6  # the most that it is built for by default
_SPLEARN = ("scikit-splearn==1.2.1", "numpy==1.26.4", "scipy==1.13.1", "scikit-learn==1.5.2")


def bits(bench: Bench) -> str:
    train, validation, test = map(bench.war_and_peace, ("train", "validation", "test"))
    path, rows, symbols = bench.scratch / "model", [], len(test.read_text("utf-8"))
    run = command("learn", train, "--model", path, "--overwrite", *bench.pick((), ("-T", 3)))
    found = command("evaluate", path, test, "--no-baselines").result
    model = hankelspan.load(path)
    speed = int(symbols / timed(lambda: model.score(test), 5)[0])
    name = "`{kind}`, length {max_length}, {states} states".format(**run.result["model"])
    scores = f"{found['bits_per_symbol']:.3f}", f"{found['error_rate']:.1%}"
    rows.append(["hankelspan", name, *scores, f"{run.seconds:.0f}", speed])
    lines = [file.read_text("utf-8").split("\n")[:-1] for file in (train, validation, test)]
    order, peer = best_order(lines[0], lines[1], lines[2], longest=12)
    rows.append(["modified Kneser-Ney", f"order {order}", f"{peer:.3f}", "", "", ""])
    if not bench.small:
        spaced = ([" ".join(str(ord(c)) for c in line) for line in own] for own in lines[::2])
        files = map(bench.write, ("spaced-train.txt", "spaced-test.txt"), spaced)
        theirs, training, scoring = kenlm(next(files), next(files), _KENLM_ORDER)
        cells = f"{math.log2(theirs):.3f}", "", f"{training:.0f}", int(symbols / scoring)
        rows.append(["KenLM", f"order {_KENLM_ORDER}", *cells])
    return table(
        ["", "model", "bits a symbol", "error", "seconds to learn", "scored a second"], rows
    )


def _splearn(*arguments: object) -> dict[str, float]:
    """scikit-splearn needs NumPy 1, so uv runs it in an environment of its own."""
    uv = [sys.executable, "-m", "uv", "run", "-q", "--isolated", "--no-project", "--python=3.11"]
    needs = [f"--with={package}" for package in _SPLEARN]
    script = ["python", "-P", str(Path(__file__).with_name("splearn_fit.py"))]
    return dict(json.loads(subprocess.check_output([*uv, *needs, *script, *map(str, arguments)])))


def against_splearn(bench: Bench) -> str:
    train, validation, test = map(bench.war_and_peace, ("train", "validation", "test"))
    length, states = bench.pick((3, 100), (1, 5))
    held = bench.write("held.txt", validation.read_text("utf-8").split("\n")[:500])
    designs: dict[str, dict[str, Any]] = {
        "`automaton`": {"kind": "automaton", "max_length": 2 * length + 1},
        "`window`": {"kind": "window", "max_length": length + 1, "validation": held},
    }
    theirs = _splearn(train, test, length, states)
    rows = [["scikit-splearn 1.2.1", f"{theirs['seconds']:.1f}", "", f"{theirs['error']:.2%}"]]
    for name, options in designs.items():
        seconds, model = timed(partial(hankelspan.learn, train, states=states, **options), 3)
        error = model.evaluate(test, baselines=False).error_rate
        rows.append([name, f"{seconds:.1f}", f"{theirs['seconds'] / seconds:.1f}", f"{error:.2%}"])
    return table(["", "seconds to fit", "speed-up", "next-symbol error"], rows)
