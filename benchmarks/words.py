"""WikiText-2, beside KenLM."""

import gzip
import math
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import hankelspan
from benchmarks.bench import Bench, table
from benchmarks.measure import MEMORY, command, timed


def wikitext(bench: Bench, part: str) -> Path:
    """KenLM keeps <unk> for itself, and here it is an ordinary word."""
    with gzip.open(bench.data / "wikitext2" / f"{part}.txt.gz", "rt", encoding="utf-8") as file:
        lines = file.read().replace("<unk>", "UNKNOWN_WORD").split("\n")[:-1]
    return bench.write(f"wikitext-{part}.txt", lines[: bench.pick(None, 30)])


def kenlm(train: Path, test: Path, order: int) -> tuple[float, float, float]:
    """Its perplexity, and its seconds to train and to score from its binary file."""
    if not shutil.which("lmplz"):
        raise SystemExit("Put KenLM's programs on the path; see docs/performance.md.")
    arpa, binary = train.with_suffix(".arpa"), train.with_suffix(".binary")
    run = partial(subprocess.run, check=True, capture_output=True, text=True)
    options = "-o", str(order), "-S", "2G", "--discount_fallback", "--text", train, "--arpa", arpa
    training, _ = timed(lambda: (run(["lmplz", *options]), run(["build_binary", arpa, binary])))
    scoring, found = timed(lambda: kenlm_perplexity(binary, test))
    return found, training, scoring


def kenlm_perplexity(model: Path, test: Path) -> float:
    """By KenLM's `query`, of an ARPA or binary file."""
    with test.open() as lines:
        command = ["query", "-v", "summary", str(model)]
        found = subprocess.run(command, stdin=lines, check=True, capture_output=True, text=True)
    return float(re.findall(r"including OOVs:\s*(\S+)", found.stdout)[0])


def perplexity(bench: Bench) -> str:
    train, test, path = wikitext(bench, "train"), wikitext(bench, "test"), bench.scratch / "model"
    run = command("learn", train, "-m", path, "--overwrite", "--format", "tokens", "--keep-blank")
    model, chosen = hankelspan.load(path), run.result["model"]
    assert isinstance(model, hankelspan.Model)
    seconds, logs = timed(lambda: model.score_symbols(test), 2)
    tokens = sum(map(len, logs))
    ours = math.exp(-sum(own.sum() for own in logs) / tokens)
    name = f"`{chosen['kind']}`, length {chosen['max_length']}, {chosen['states']} states"
    rows = [[name, f"{ours:.2f}", f"{run.seconds:.0f}", run.memory, int(tokens / seconds)]]
    if not bench.small:
        theirs, training, scoring = kenlm(train, test, 5)
        rows.append(
            ["KenLM, order 5", f"{theirs:.2f}", f"{training:.0f}", "", int(tokens / scoring)]
        )
    header = ["", f"perplexity of {tokens:,} tokens", "seconds to learn", MEMORY, "scored a second"]
    return table(header, rows)
