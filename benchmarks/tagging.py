"""The taggers on NETtalk and on English parts of speech, beside CRFsuite."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from time import process_time
from typing import Any

import hankelspan
from benchmarks.bench import Bench, figure, table
from benchmarks.measure import timed
from hankelspan.formats.reader import read_records
from hankelspan.options.reading import Reading
from hankelspan.sequences.corpus import split_pair

Examples = list[tuple[Sequence[str], Sequence[str]]]
Features = Callable[[Sequence[str]], list[list[str]]]
Tag = Callable[[Any], Any]

TRAINERS = {
    "lbfgs": "L-BFGS",
    "l2sgd": "SGD",
    "ap": "perceptron",
    "pa": "passive-aggressive",
    "arow": "AROW",
}
PUBLISHED = {500: 80.7, 1000: 84.2, 5000: 89.1, 15000: 91.2}


def _read(path: Path, format: str = "columns") -> Examples:
    records = read_records(path, path.name, Reading(format, tagged=True))
    return [tuple(zip(*map(split_pair, record.symbols), strict=True)) for record in records]  # type: ignore[misc]


def _nettalk(bench: Bench) -> list[Examples]:
    parts = (_read(bench.data / "nettalk" / f"{part}.tsv") for part in ("train", "dev", "test"))
    return [part[: bench.pick(None, 60)] for part in parts]


def _accuracy(tag: Tag, examples: Examples) -> float:
    found = tag([inputs for inputs, _ in examples])
    golds = chain.from_iterable(tags for _, tags in examples)
    return 100 * fmean(a == b for a, b in zip(chain.from_iterable(found), golds, strict=True))


def _curves(
    bench: Bench, name: str, sizes: Sequence[int], curves: dict[str, list[float]]
) -> list[str]:
    picture = figure()
    for label, accuracies in curves.items():
        style = "o--" if label == "published" else "o-"
        picture.axes[0].semilogx(sizes, accuracies, style, label=label.replace("`", ""))
    picture.axes[0].set_xticks(sizes, [f"{size:,}" for size in sizes])
    picture.axes[0].set(xlabel="training words", ylabel="test accuracy by letter, %")
    rows = ([label, *(f"{accuracy:.2f}" for accuracy in curve)] for label, curve in curves.items())
    return [
        bench.picture(name, picture, "Learning curves"),
        table(["words", *(f"{n:,}" for n in sizes)], rows),
    ]


def convex(bench: Bench) -> str:
    (train, dev, test), sizes = _nettalk(bench), list(PUBLISHED)[: bench.pick(None, 1)]
    curves = {"published": [PUBLISHED[size] for size in sizes]}
    quick: dict[str, Any] = bench.pick({"cluster": "local"}, {"epochs": 2})
    methods: dict[str, dict[str, Any]] = {
        "`spectral`": {"method": "spectral"},
        "`convex`, L2": {"method": "convex", "penalty": "l2", **quick},
        "`convex`, plain nuclear norm": {"method": "convex", "penalty": "nuclear", **quick},
        "`convex`": {"method": "convex", **quick},
    }
    for name, options in methods.items():
        taggers = [
            hankelspan.train_tagger(train[:size], validation=dev, **options) for size in sizes
        ]
        curves[name] = [_accuracy(tagger.tag, test) for tagger in taggers]
    tagger, inputs, picture = taggers[-1], [word for word, _ in test], figure()
    counts = bench.pick((10, 20, 40, 60, 80, 120, 160, 240), (10,))
    recovered = [tagger.with_automaton(tagger.to_automaton(states)) for states in counts]
    picture.axes[0].plot(
        counts, [_accuracy(each.tag, test) for each in recovered], "o-", label="recovered"
    )
    picture.axes[0].axhline(curves["`convex`"][-1], color="grey", linestyle="--", label="the table")
    picture.axes[0].set(xlabel="states", ylabel="test accuracy by letter, %")
    full = tagger.to_automaton()
    same = _accuracy(
        tagger.with_automaton(full).tag, list(zip(inputs, tagger.tag(inputs), strict=True))
    )
    return "\n\n".join([
        *_curves(bench, "convex", sizes, curves),
        bench.picture("recovery", picture, "Accuracy against recovered states"),
        f"At full rank ({full.states} states) the recovered model gives {same:.3f}% of the test "
        "letters the tag that its table gives.",
    ])  # fmt: skip


def _runs(inputs: Sequence[str]) -> list[list[str]]:
    """What the factored tagger sees: runs of up to 5 inputs that end or begin at this one."""
    padded = ["^"] * 4 + list(inputs) + ["$"] * 4
    spans = [(a, 5) for a in range(5)] + [(4, b) for b in range(6, 10)]
    places = range(len(inputs))
    return [[f"{a}{b}{' '.join(padded[i + a : i + b])}" for a, b in spans] for i in places]


def _runs_and_shapes(words: Sequence[str]) -> list[list[str]]:
    """And what it sees of an unseen word: its shape, its ending, and itself in lower case."""

    def shapes(word: str) -> list[str]:
        shape = f"s{word[:1].isupper()}{word[:1].isdigit()}"
        return [f"l{word.lower()}", *(shape + word[len(word) - n :].lower() for n in (0, 2, 3))]

    return [runs + shapes(word) for runs, word in zip(_runs(words), words, strict=True)]


def _crf(
    bench: Bench, train: Examples, features: Features, algorithm: str, penalty: float
) -> tuple[float, Tag]:
    """The CPU seconds of CRFsuite's training alone, and a function that tags.

    L-BFGS gets 100 iterations, and an online trainer as many passes as `factored` makes.
    """
    import pycrfsuite

    trainer, tagger = pycrfsuite.Trainer(algorithm, verbose=False), pycrfsuite.Tagger()
    path, passes = bench.scratch / "crf", 12 if sum(len(x) + 1 for x, _ in train) < 100_000 else 6
    for inputs, tags in train:
        trainer.append(features(inputs), tags)
    trainer.set("max_iterations", 100 if algorithm == "lbfgs" else passes)
    if "c2" in trainer.params():
        trainer.set("c2", penalty)
    seconds, _ = timed(lambda: trainer.train(str(path)), clock=process_time)
    tagger.open(str(path))
    return seconds, lambda sequences: [tagger.tag(features(inputs)) for inputs in sequences]


def _best_penalty(bench: Bench, train: Examples, dev: Examples, features: Features) -> float:
    def accuracy(penalty: float) -> float:
        return _accuracy(_crf(bench, train, features, "lbfgs", penalty)[1], dev)

    return max((0.01, 0.1, 1.0), key=accuracy)


def _crfs(
    bench: Bench, train: Examples, test: Examples, features: Features, penalty: float
) -> dict[str, tuple[float, float]]:
    """Each trainer's accuracy and CPU seconds."""
    found = {}
    for algorithm, name in TRAINERS.items():
        seconds, tag = _crf(bench, train, features, algorithm, penalty)
        found[f"CRFsuite, {name}"] = _accuracy(tag, test), seconds
    return found


def _one_fit(train: Examples, test: Examples) -> dict[str, tuple[float, float]]:
    seconds, tagger = timed(partial(hankelspan.train_tagger, train, tau=8), 1, process_time)
    return {"`factored`, τ=8": (_accuracy(tagger.tag, test), seconds)}


def _fits(task: str, fits: dict[str, tuple[float, float]]) -> str:
    rows = [[name, f"{score:.2f}", f"{seconds:.1f}"] for name, (score, seconds) in fits.items()]
    return table([task, "test accuracy, %", "CPU seconds"], rows)


def factored(bench: Bench) -> str:
    (train, dev, test), sizes = _nettalk(bench), list(PUBLISHED)[: bench.pick(None, 1)]
    penalty = _best_penalty(bench, train[:1000], dev, _runs)
    curves: dict[str, list[float]] = defaultdict(list)
    for size in sizes:
        peers = _crfs(bench, train[:size], test, _runs, penalty)
        for name, (accuracy, _) in peers.items():
            curves[name].append(accuracy)
        tagger = hankelspan.train_tagger(train[:size], validation=dev)
        curves["`factored`"].append(_accuracy(tagger.tag, test))
    return "\n\n".join([
        *_curves(bench, "factored", sizes, curves),
        _fits(f"one fit on {len(train):,} words", peers | _one_fit(train, test)),
        _parts_of_speech(bench),
    ])  # fmt: skip


def _parts_of_speech(bench: Bench) -> str:
    files = (bench.data / "pos" / f"en_ewt-ud-{part}.conllu" for part in ("dev", "test"))
    train, test = (_read(file, "conllu")[: bench.pick(None, 60)] for file in files)
    cut = len(train) * 9 // 10
    penalty = _best_penalty(bench, train[:cut], train[cut:], _runs_and_shapes)
    seconds, usual = timed(partial(_most_frequent, train), clock=process_time)
    fits = {"most frequent tag": (_accuracy(usual, test), seconds)}
    fits |= _crfs(bench, train, test, _runs_and_shapes, penalty) | _one_fit(train, test)
    return _fits("words to UPOS", fits)


def _most_frequent(train: Examples) -> Tag:
    seen: dict[str | None, Counter[str]] = defaultdict(Counter)
    for words, tags in train:
        seen[None].update(tags)
        for word, tag in zip(words, tags, strict=True):
            seen[word][tag] += 1
    usual = {word: tags.most_common(1)[0][0] for word, tags in seen.items()}
    return lambda texts: [[usual.get(word, usual[None]) for word in text] for text in texts]
