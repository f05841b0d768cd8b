"""Record what the first release (commit e8607cc) offers, and stores that it wrote.

    PYTHON_OF_THAT_RELEASE tests/releases/record_v1.py tests/data/v1

Stores hold absolute paths, so the work is done in /data, which must not exist yet and is removed
afterwards. A file that has been recorded is never written again.
"""

import json
import shutil
import sys
import tarfile
import warnings
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from hankelspan.results import Observer
from interface import FACTS
from recording import WORK, Interrupted, anonymous, as_text, command, drawn, long_sequences, tagged

import hankelspan
from hankelspan.hankel.selection import plan

# Each run: a command line that reads files or a function that is given sequences; its corpus; and
# after how many tasks of which stage the half-done one is stopped.
RUNS = {
    "basis-substring": ("basis corpus -T 6 --output out", drawn(120, 1), ("leaf", 2)),
    "basis-string": (
        lambda corpus: hankelspan.basis(corpus, statistic="string", store="store"),
        long_sequences(2),
        ("count", 1),
    ),
    "basis-rival": ("basis corpus -T 4 --method frequent --size 9", drawn(60, 3), ("leaf", 1)),
    "basis-unreduced": ("basis corpus -T 4 --gamma 3", drawn(60, 4), ("settle", 1)),
    "learn-auto": ("learn corpus --model out", [s[:3] for s in drawn(600, 5)], ("candidate", 1)),
    "learn-refine": (
        lambda corpus: hankelspan.learn(
            corpus, kind="automaton", max_length=3, states=4, refine=True, store="store"
        ),
        drawn(1000, 6),
        ("refine", 2),
    ),
    "learn-validation": (
        "learn corpus --model out --validation held --kind window -T 3",
        drawn(400, 7),
        ("blocks", 1),
    ),
    "tagger-files": (
        "tagger train corpus --model out --epochs 4 --states 4",
        tagged(60, 8),
        ("train", 1),
    ),
    "tagger-python": (
        lambda corpus: hankelspan.train_tagger(
            corpus, method="convex", validation=tagged(30, 10), store="store"
        ),
        tagged(150, 9),
        ("train", 1),
    ),
}


def perform(how, corpus):
    """Run into `store`, and return the summary and the last task's name."""
    shutil.rmtree("store", ignore_errors=True)
    Path("out").unlink(missing_ok=True)
    Path("corpus").write_text(as_text(corpus))
    Path("held").write_text(as_text(drawn(100, 11)))
    names = []
    with patch.object(Observer, "graph", lambda _, tasks: names.extend(tasks)):
        how(corpus) if callable(how) else command(f"{how} --store store --cluster none")
    return command("resume store --json --cluster none"), names[-1]


def answers(product):
    inputs = drawn(200, 12)
    if isinstance(product, hankelspan.Tagger):
        return {"inputs": inputs, "tags": product.tag(inputs)}
    if isinstance(product, hankelspan.Model):
        return {"inputs": inputs, "scores": product.score(inputs).tolist()}
    return {side: list(map("".join, getattr(product, side))) for side in ("prefixes", "suffixes")}


def record(name, how, corpus, stop):
    """Fill the folder `run` with three stores, and with what the release answered."""

    def interrupt(_, stage):
        if (stage.name, stage.run) == stop:
            raise Interrupted

    summary, last = perform(how, corpus)
    known = {"summary": summary, "last": last, **answers(hankelspan.resume("store"))}
    shutil.copytree("store", "run/finished")
    command("clean store")
    shutil.copytree("store", "run/cleaned")
    known["writes"] = Path("out").exists()
    if known["writes"]:
        shutil.copy("out", "run")
    with patch.object(Observer, "stage", interrupt):
        try:
            perform(how, corpus)
        except Interrupted:
            shutil.copytree("store", "run/half")
    assert command("status run/half --json")["state"] == "stopped"
    if name.startswith("basis") or name == "learn-validation":
        known["more"] = drawn(40, 13, "abd")
        known["with_more"] = perform(how, corpus + known["more"])[0]
    Path("run/known.json").write_text(json.dumps(known))


def main(folder):
    (folder / "runs").mkdir(exist_ok=True)
    for name, facts in FACTS.items():
        if not (file := folder / f"interface-{name}.txt").exists():
            file.write_text("".join(f"{fact}\n" for fact in sorted(set(facts()))))
    for name, run in RUNS.items():
        if not (file := folder / "runs" / f"{name}.tar.xz").exists():
            with patch.object(plan, "_ONE_LEAF", 2 if name == "basis-substring" else 90_000):
                record(name, *run)
            with tarfile.open(file, "x:xz") as archive:
                archive.add("run", ".", filter=anonymous)
            shutil.rmtree("run")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    target = Path(sys.argv[1]).resolve()
    WORK.mkdir()
    try:
        with chdir(WORK):
            main(target)
    finally:
        shutil.rmtree(WORK)
