"""The next activity of a running case, beside n-gram models."""

import csv
import gzip
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

import hankelspan
from benchmarks.bench import Bench, table
from hankelspan.compiled import Array

LOGS = "helpdesk", "receipt"
_ORDERS = range(1, 9)

Case = tuple[str, ...]
Question = tuple[Case, str | None]  # a prefix, and what followed it: None for the end


def split_cases(bench: Bench, log: str) -> dict[str, list[Case]]:
    """The cases of `train`, `val` and `test`, as the log's own column splits them."""
    parts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    with gzip.open(bench.data / "eventlogs" / f"{log}.csv.gz", "rt", encoding="utf-8") as stream:
        for row in csv.DictReader(stream):
            parts[row["split"]][row["case"]].append(row["activity"])
    most = bench.pick(None, 60)
    return {part: list(map(tuple, cases.values()))[:most] for part, cases in parts.items()}


def questions(cases: Sequence[Case]) -> list[Question]:
    """Every prefix of one event or more, the whole case included."""
    return [(case[:i], (*case, None)[i]) for case in cases for i in range(1, len(case) + 1)]


def scores(rows: Array, outcomes: list[str | None], asked: list[Question]) -> tuple[float, float]:
    """Accuracy, and the Brier score summed over outcomes. No model expects an unseen activity."""
    truth = np.array([[answer == outcome for outcome in outcomes] for _, answer in asked])
    right = truth[np.arange(len(asked)), rows.argmax(1)]
    brier = ((rows - truth) ** 2).sum(1) + ~truth.any(1)
    return float(right.mean()), float(brier.mean())


def ngram_scores(
    train: Sequence[Case], test: Sequence[Case], order: int, interpolated: bool
) -> tuple[float, float]:
    """Back off to the longest context that was seen, or interpolate as Witten and Bell do."""
    outcomes: list[str | None] = [*sorted(set().union(*train)), None]
    counts: dict[Case, Array] = defaultdict(lambda: np.zeros(len(outcomes)))

    def contexts(prefix: Case) -> list[Case]:
        begun = ("", *prefix)
        return [begun[len(begun) - size :] for size in range(min(order, len(begun) + 1))]

    def forecast(prefix: Case) -> Array:
        row = np.full(len(outcomes), 1 / len(outcomes))
        for seen in (counts[context] for context in contexts(prefix) if context in counts):
            weight = np.count_nonzero(seen) * interpolated
            row = (seen + weight * row) / (seen.sum() + weight)
        return row

    for (prefix, answer), count in Counter(questions(train)).items():
        for context in contexts(prefix):
            counts[context][outcomes.index(answer)] += count
    asked = questions(test)
    rows = {prefix: forecast(prefix) for prefix in {prefix for prefix, _ in asked}}
    return scores(np.array([rows[prefix] for prefix, _ in asked]), outcomes, asked)


def model_scores(model: hankelspan.Model, test: Sequence[Case]) -> tuple[float, float]:
    asked = questions(test)
    rows = model.predict_proba([list(prefix) for prefix, _ in asked])
    return scores(rows, [*model.alphabet, None], asked)


def next_activity(bench: Bench) -> str:
    """All train on `train` and `val`. An n-gram's order is the most accurate one on `val`."""
    rows = []
    for log in bench.pick(LOGS, LOGS[:1]):
        train, val, test = map(split_cases(bench, log).get, ("train", "val", "test"))
        model = hankelspan.learn(list(map(list, train + val)))
        found = {f"`learn`: {model.kind}, {model.states:,} states": model_scores(model, test)}
        for name, mixed in (("back-off", False), ("interpolated", True)):
            order = max(_ORDERS, key=lambda order: ngram_scores(train, val, order, mixed)[0])
            found[f"{name} n-gram, order {order}"] = ngram_scores(train + val, test, order, mixed)
        rows += [[log, name, f"{a:.2%}", f"{brier:.4f}"] for name, (a, brier) in found.items()]
    return table(["log", "model", "accuracy", "Brier score"], rows)
