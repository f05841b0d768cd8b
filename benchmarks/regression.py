"""The regressor on peptides and on random automata, beside LightGBM on 1- to 4-grams."""

from functools import partial

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import r2_score

import hankelspan
from benchmarks.bench import Bench, table
from benchmarks.measure import timed
from hankelspan import Automaton

Labelled = tuple[list[str], list[float]]
_STATES = 5


def regressor(bench: Bench) -> str:
    sets = {"peptides": (_peptides(bench, "train"), _peptides(bench, "test"))}
    kinds = [("signed", 2), ("signed", 6), ("positive", 4), ("stochastic", 4)]
    for kind, symbols in bench.pick(kinds, kinds[:1]):
        sets[f"5 states, {kind}, {symbols} symbols"] = _simulated(bench, kind, symbols)
    rows = [[name, *_row(bench, *parts)] for name, parts in sets.items()]
    header = ["data", "LightGBM's R²", "seconds", "`--method completion`", "default", "seconds"]
    return table([*header, "states"], rows)


def _row(bench: Bench, train: Labelled, test: Labelled) -> list[object]:
    peer_seconds, peer = timed(partial(_lightgbm, bench, train, test[0]), 1)
    completed = hankelspan.train_regressor(*train, method="completion")
    seconds, model = timed(partial(hankelspan.train_regressor, *train), 1)
    scores = [r2_score(test[1], peer), *(m.evaluate(*test)["r2"] for m in (completed, model))]
    theirs, completion, ours = (f"{r2:.4f}" if r2 > -1 else "below −1" for r2 in scores)
    states = model.describe()["states"]
    return [theirs, f"{peer_seconds:.1f}", completion, ours, f"{seconds:.1f}", states]


def _lightgbm(bench: Bench, train: Labelled, sequences: list[str]) -> np.ndarray:
    """A held-out tenth chooses the number of trees, which are then grown on all examples."""
    import lightgbm

    grams = CountVectorizer(analyzer="char", ngram_range=(1, 4), lowercase=False, dtype=np.float32)
    counts, scale = grams.fit_transform(train[0]), np.std(train[1])
    labels, held = np.array(train[1]) / scale, np.arange(len(train[1])) % 10 == 0
    fit, check = (lightgbm.Dataset(counts[part], labels[part]) for part in (~held, held))
    settings = {"learning_rate": 0.05, "verbose": -1}
    stopping = {"early_stopping_round": 100}
    rounds = lightgbm.train(settings | stopping, fit, bench.pick(5000, 20), [check]).best_iteration
    trees = lightgbm.train(settings, lightgbm.Dataset(counts, labels), max(rounds, 1))
    return scale * trees.predict(grams.transform(sequences))


def _peptides(bench: Bench, part: str) -> Labelled:
    lines = (bench.data / "peptides" / f"{part}.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines[: bench.pick(None, 40)]]
    return [row[0] for row in rows], [float(row[1]) for row in rows]


def _simulated(bench: Bench, kind: str, symbols: int) -> tuple[Labelled, Labelled]:
    """Strings of 1 to 12 symbols to train on, and of 13 to 24 to test."""
    generator, alphabet = np.random.default_rng(100), list("abcdef"[:symbols])
    draw = generator.normal if kind == "signed" else generator.uniform
    matrices, (initial, final) = draw(size=(symbols, _STATES, _STATES)), draw(size=(2, _STATES))
    if kind == "stochastic":
        totals = matrices.sum((0, 2)) + final
        initial, matrices, final = (
            initial / initial.sum(),
            matrices / totals[:, None],
            final / totals,
        )
    else:
        matrices /= _STATES**0.5
    source = Automaton(initial, dict(zip(alphabet, matrices, strict=True)), final)

    def labelled(count: int, shortest: int, longest: int) -> Labelled:
        lengths = generator.integers(shortest, longest + 1, count)
        strings = ["".join(generator.choice(alphabet, length)) for length in lengths]
        return strings, [source.weight(string) for string in strings]

    return labelled(bench.pick(5000, 1000), 1, 12), labelled(bench.pick(1000, 100), 13, 24)
