"""Compile the kernels ahead of time, by running each job on a little generated data."""

import random
import tempfile
import warnings
from pathlib import Path
from typing import Any

from hankelspan.api import matrix, runs, stores
from hankelspan.api.comparison import compare
from hankelspan.api.distilling import distill
from hankelspan.notes import Listener, listening
from hankelspan.pipeline.kernels import call_counting_kernels


def compile_kernels() -> None:
    """Compile the kernels of every job into the cache, so that no first run has to wait.

    Run it while building an image or a shared installation, on the kind of processor that will use
    it. Processes that cannot write to the cache still read it.
    """
    generator = random.Random(0)
    words = ["".join(generator.choices("abcd", k=generator.randint(2, 12))) for _ in range(400)]
    quiet = warnings.catch_warnings(action="ignore")
    with tempfile.TemporaryDirectory() as folder, quiet, listening(Listener()):
        call_counting_kernels()
        _run_basis(generator, Path(folder))
        _run_models(words)
        _run_learners(words)
        _run_log(words, Path(folder))


def _run_basis(generator: random.Random, folder: Path) -> None:
    """Compile the kernels of `basis`, `verify` and `HankelMatrix` by running them in `folder`.

    The random corpora cover short and long strings, and small and large alphabets.
    """
    for symbols, length in ((4, 7), (30, 14), (30, 18), (300, 2)):
        alphabet = [chr(0x100 + code) for code in range(symbols)]
        lines = ("".join(generator.choices(alphabet, k=30)) for _ in range(600))
        corpus, store = folder / f"{length}.txt", folder / str(length)
        corpus.write_text("\n".join(lines), "utf-8")
        runs.basis(corpus, max_length=length, store=store, cluster="none")
        stores.verify(store, cluster="none")
        matrix.hankel_matrix(store).to_automaton(alphabet[:3], alphabet[:3])


def _run_models(words: list[str]) -> None:
    """Compile the sequence models' kernels by learning and using each kind on `words`.

    It runs `distill` too.
    """
    settings: list[dict[str, Any]] = [
        {"kind": "blend", "max_length": 4},
        {"kind": "window", "max_length": 3},
        {"kind": "automaton", "max_length": 5, "states": 4},
        {"hmm": True, "max_length": 5, "states": 4},
    ]
    for options in settings:
        model = runs.learn(words, cluster="none", **options)
        model.evaluate([*words[:20], "a?b"])
        model.predict(words[:20])
        model.start("a").step("b")
        compare(model, model, count=20)
    model.to_automaton().log_weight("ab")
    distill(lambda batch: [0.5 ** len(each) for each in batch], "ab", budget=300, cluster="none")


def _run_learners(words: list[str]) -> None:
    """Compile the taggers' and learners' kernels by training and applying each on `words`."""
    tagged = [(list(word), list(word.upper())) for word in words[:100]]
    for method in ("factored", "convex", "spectral"):
        runs.train_tagger(tagged, method=method, cluster="none").tag(words[:20])
    numbers = [word.count("ab") + len(word) ** 0.5 for word in words]
    for trained in (
        runs.train_detector(words, cluster="none"),
        runs.train_classifier(words, ["ab" in word for word in words], cluster="none"),
        runs.train_regressor(words, numbers, cluster="none"),
        runs.train_transducer(tagged, cluster="none"),
        grammar := runs.train_grammar(words[:30], cluster="none"),
    ):
        trained.apply([*words[:20], "a?b"])
    grammar.sample()


def _run_log(words: list[str], folder: Path) -> None:
    """Compile the kernels for timed event logs, by learning and drawing a small log's model.

    The log is written in `folder`, with a case for each of `words` and an event for each letter.
    """
    log = folder / "log.csv"
    rows = (f"{n},{s},{n + i * i}" for n, word in enumerate(words) for i, s in enumerate(word))
    log.write_text("\n".join(["case,event,timestamp", *rows]), "utf-8")
    runs.learn(log, kind="window", max_length=3, cluster="none").draw(folder / "log.dot")
