"""Record what the second release (commit 2fe4e9d) offers, and files that it wrote.

    PYTHON_OF_THAT_RELEASE tests/releases/record_v2.py tests/data/v2

Stores hold absolute paths, so the work is done in /data, which must not exist yet and is removed
afterwards. A file that has been recorded is never written again.
"""

import json
import pickle  # noqa: TID251
import shutil
import sys
import tarfile
import tempfile
import warnings
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

from interface import FACTS, job_facts
from recording import (
    INPUTS,
    WORK,
    Interrupted,
    anonymous,
    answers,
    as_text,
    command,
    drawn,
    long_sequences,
    tagged,
    weights_of,
)

import hankelspan
from hankelspan.hankel.selection import plan
from hankelspan.pipeline.results import Observer


def rows(count, seed, label):
    return "".join(f"{text}\t{label(text)}\n" for text in drawn(count, seed))


def log(sequences, first=0):
    cases = enumerate(sequences, first)
    return "case,activity\n" + "".join(f"{n},{x}\n" for n, text in cases for x in text)


def class_of(text):
    return "odd" if text.count("a") % 2 else "long" if len(text) > 6 else "short"


def value_of(text):
    return text.count("a") + 2 * text.count("bc") + len(text) % 3 / 10


def sounds_of(text):
    return " ".join(text.replace("ab", "x").upper())


# Each run: a command line, or a function; the file `corpus`; and after how many tasks of which
# stage the half-done one is stopped.
RUNS = {
    "basis-substring": ("basis corpus -T 6 --output out", as_text(drawn(120, 1)), ("leaf", 2)),
    "basis-string": (
        lambda: hankelspan.basis(long_sequences(2), statistic="string", store="store"),
        "",
        ("tally", 1),
    ),
    "basis-log": (
        "basis corpus -T 4 --format csv --id-column case --column activity",
        log(drawn(60, 3)),
        ("read", 1),
    ),
    "learn-auto": ("learn corpus --model out", as_text(drawn(150, 5)), ("candidate", 1)),
    "learn-blend": (
        "learn corpus --model out --kind blend -T 4 --vocabulary 2",
        as_text(drawn(100, 6)),
        ("gate", 1),
    ),
    "learn-window": (
        "learn corpus --model out --validation held --kind window -T 3",
        as_text(drawn(400, 7)),
        ("blocks", 1),
    ),
    "learn-refine": (
        lambda: hankelspan.learn(
            drawn(500, 6), kind="automaton", max_length=3, states=4, refine=True, store="store"
        ),
        "",
        ("chain", 2),
    ),
    "tagger-factored": (
        "tagger train corpus --model out --epochs 4 --states 4",
        as_text(tagged(60, 8)),
        ("train", 1),
    ),
    "tagger-spectral": (
        "tagger train corpus --model out --method spectral --order 2",
        as_text(tagged(60, 9)),
        ("factor", 1),
    ),
    "detector": ("detector train corpus --model out", as_text(drawn(120, 14)), ("trial", 2)),
    "classifier": ("classifier train corpus --model out", rows(40, 15, class_of), ("trial", 2)),
    "regressor": ("regressor train corpus --model out", rows(80, 16, value_of), ("trial", 2)),
    "transducer": ("transducer train corpus --model out", rows(12, 17, sounds_of), ("trial", 2)),
}


def perform(how, corpus):
    shutil.rmtree("store", ignore_errors=True)
    Path("out").unlink(missing_ok=True)
    Path("corpus").write_text(corpus)
    Path("held").write_text(as_text(drawn(100, 11)))
    how() if callable(how) else command(f"{how} --store store --cluster none")


def keep(state):
    """Copy the store and its result into `run`, and return what the release answers for them."""
    summary = command("resume store --json --cluster none")
    known = {"summary": summary, **answers(hankelspan.resume("store"))}
    shutil.copytree("store", f"run/{state}")
    if Path("out").exists():
        shutil.copy("out", f"run/{state}.out")
    return known


def record(name, how, corpus, stop):
    def interrupt(_, stage):
        if (stage.name, stage.run) == stop:
            raise Interrupted

    perform(how, corpus)
    known = {"finished": keep("finished")}
    command("clean store")
    known["cleaned"] = keep("cleaned")
    if name.startswith(("basis", "learn")):
        more = drawn(40, 13, "abd")
        Path("more").write_text(log(more, 100) if name == "basis-log" else as_text(more))
        hankelspan.add("store", more if callable(how) else "more")
        known["added"] = keep("added")
    with patch.object(Observer, "stage", interrupt), suppress(Interrupted):
        perform(how, corpus)
    shutil.copytree("store", "run/half")
    assert command("status run/half --json")["state"] == "stopped"
    Path("run/known.json").write_text(json.dumps(known))


def record_distill():
    hankelspan.distill(weights_of, "ab", budget=300, store="run/finished")


def record_models():
    """Every kind and job, as model files and as one pickle."""
    corpus, small = drawn(300, 20), {"max_length": 3, "states": 3}
    few, examples = corpus[:30], tagged(60, 21)
    estimators = {
        "learner": hankelspan.SpectralLearner(kind="blend", max_length=3).fit(corpus),
        "detector": hankelspan.SpectralDetector(false_alarms=0.1).fit(corpus[:100]),
        "classifier": hankelspan.SpectralClassifier().fit(few, list(map(class_of, few))),
        "regressor": hankelspan.HankelRegressor().fit(few, list(map(value_of, few))),
        "transducer": hankelspan.HankelTransducer().fit(few[:10], list(map(sounds_of, few[:10]))),
    }
    models = {name: estimator.model_ for name, estimator in estimators.items()} | {
        "window": hankelspan.learn(corpus, kind="window", **small),
        "automaton": hankelspan.learn(corpus, kind="automaton", **small),
        "refined": hankelspan.learn(corpus, refine=True, **small),
        "hmm": hankelspan.learn(corpus, hmm=True, **small),
        "vocabulary": hankelspan.learn(corpus, kind="window", vocabulary=2, **small),
        "factored": hankelspan.train_tagger(examples, states=2, epochs=2),
        "convex": hankelspan.train_tagger(examples, method="convex", tau=1, order=2, states=4),
        "spectral": hankelspan.train_tagger(examples, method="spectral", order=2, states=4),
    }
    models["imported"] = hankelspan.Model.from_automaton(models["hmm"].to_automaton())
    Path("run").mkdir()
    for name, model in models.items():
        model.save(f"run/{name}.model")
    known = {name: answers(model) for name, model in models.items()}
    predictions = {name: list(each.predict(INPUTS)) for name, each in estimators.items()}
    others = {
        "distilled": hankelspan.distill(weights_of, "ab", budget=300),
        "comparison": hankelspan.compare(models["window"], models["hmm"], count=20),
        "basis": hankelspan.basis(corpus, max_length=2),
        "evaluation": models["window"].evaluate(INPUTS),
        "cluster": hankelspan.Cluster("slurm", jobs=2),
    }
    pickled = pickle.dumps({"models": models, "estimators": estimators, **others})
    Path("run/all.pickle").write_bytes(pickled)
    both = {"models": known, "predictions": predictions}
    Path("run/known.json").write_text(json.dumps(both, default=lambda number: number.item()))


def archive(file, fill):
    if not file.exists():
        fill()
        with tarfile.open(file, "x:xz") as packed:
            packed.add("run", ".", filter=anonymous)
        shutil.rmtree("run")


def main(folder):
    (folder / "runs").mkdir(exist_ok=True)
    for name, facts in (FACTS | {"jobs": job_facts}).items():
        if not (file := folder / f"interface-{name}.txt").exists():
            with tempfile.TemporaryDirectory() as empty, chdir(empty):
                file.write_text("".join(f"{fact}\n" for fact in sorted(set(facts()))))
    for name, run in RUNS.items():
        with patch.object(plan, "LEAF", 250 if name == "basis-substring" else plan.LEAF):
            archive(folder / "runs" / f"{name}.tar.xz", lambda n=name, r=run: record(n, *r))
    archive(folder / "distill.tar.xz", record_distill)
    archive(folder / "models.tar.xz", record_models)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    target = Path(sys.argv[1]).resolve()
    WORK.mkdir()
    try:
        with chdir(WORK):
            main(target)
    finally:
        shutil.rmtree(WORK)
