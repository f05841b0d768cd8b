"""Anomalies in HDFS blocks and ADFA system calls, beside count vectors and unseen trigrams."""

import gzip
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score

import hankelspan
from benchmarks.bench import Bench, table

Log = list[list[str]]
ATTACKS = ("adduser", "hydra-ftp", "hydra-ssh", "java-meterpreter", "meterpreter", "web-shell")
_RATE = 0.005
_PREVALENCE = 0.0296  # of anomalies in the whole HDFS log
_FOLDS = 5


def log(bench: Bench, name: str) -> Log:
    with gzip.open(bench.data / "logs" / f"{name}.txt.gz", "rt") as lines:
        return [line.split(",", 1)[1].split() for line in lines]


def _nearest_counts(train: Log, tried: Log) -> np.ndarray:
    """The sum of differences over the sum of maxima, to the nearest training vector."""
    counts = CountVectorizer(analyzer=list).fit_transform(train + tried).toarray()
    known, own = np.unique(counts[: len(train)], axis=0), counts[len(train) :]
    gaps = cdist(own, known, "cityblock")
    return (2 * gaps / (gaps + own.sum(axis=1)[:, None] + known.sum(axis=1))).min(axis=1)


def _unseen_trigrams(train: Log, tried: Log, ended: bool = True) -> np.ndarray:
    def trigrams(sequence: list[str]) -> list[tuple[str, str, str]]:
        marked = ["^", "^", *sequence, "$"]
        return list(zip(marked, marked[1:], marked[2:], strict=False))

    known = {trigram for sequence in train for trigram in trigrams(sequence)}
    judged = (trigrams(sequence)[: len(sequence) + ended] for sequence in tried)
    return np.array([1 - sum(map(known.__contains__, each)) / len(each) for each in judged])


def _detected(train: Log, tried: Log) -> np.ndarray:
    return np.array([each["score"] for each in hankelspan.train_detector(train).apply(tried)])


def _alarms(
    train: Log, setting: Log, tried: Log
) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
    """Each method's scores and alarms. The detector sets its own threshold, from both parts."""
    results = hankelspan.train_detector(train + setting, false_alarms=_RATE).apply(tried)
    own = [np.array([result[key] for result in results]) for key in ("score", "anomalous")]
    yield "`detector`", (own[0], own[1])
    for name, scorer in {
        "its `score`, with the peers' threshold": _detected,
        "nearest count vector": _nearest_counts,
        "unseen trigrams": _unseen_trigrams,
    }.items():
        held, scores = np.split(scorer(train, setting + tried), [len(setting)])
        yield name, (scores, scores > np.quantile(held, 1 - _RATE))


def _rows(bench: Bench, name: str, normal: Log, strange: Log) -> Iterator[list[str]]:
    folds, found = np.random.default_rng(0).permutation(len(normal)) % _FOLDS, {}
    for fold in range(bench.pick(_FOLDS, 1)):
        roles = np.minimum((folds - fold) % _FOLDS, 2)
        test, setting, train = ([normal[i] for i in np.flatnonzero(roles == r)] for r in range(3))
        truth = np.arange(len(test) + len(strange)) >= len(test)
        for method, (scores, alarms) in _alarms(train, setting, test + strange):
            false, recall = alarms[~truth].mean(), alarms[truth].mean()
            f1 = 2 * recall / (1 + recall + false * (1 - _PREVALENCE) / _PREVALENCE)
            found.setdefault(method, []).append([roc_auc_score(truth, scores), false, recall, f1])
    for method, figures in found.items():
        auc, false, recall, f1 = np.mean(figures, axis=0)
        shown_f1 = f"{f1:.3f}" if name == "HDFS" else ""
        yield [name, method, f"{auc:.4f}", f"{false:.2%}", f"{recall:.1%}", shown_f1]


def detector(bench: Bench) -> str:
    step = bench.pick(1, 20)
    hdfs = log(bench, "hdfs-normal")[::step], log(bench, "hdfs-abnormal")[::step]
    attacks = [each for attack in ATTACKS for each in log(bench, f"adfa-{attack}")[::step]]
    rows = [*_rows(bench, "HDFS", *hdfs), *_rows(bench, "ADFA", log(bench, "adfa-normal"), attacks)]
    return table(["log", "method", "AUC", "false alarms", "recall", "F1"], rows)


def _hdfs_folds(bench: Bench) -> Iterator[tuple[Log, Log, Log]]:
    """For each fold, the normal sessions to train on and to test, and the anomalous ones."""
    step = bench.pick(1, 20)
    normal, strange = log(bench, "hdfs-normal")[::step], log(bench, "hdfs-abnormal")[::step]
    folds = np.random.default_rng(0).permutation(len(normal)) % _FOLDS
    for fold in range(bench.pick(_FOLDS, 1)):
        train, test = ([normal[i] for i in np.flatnonzero((folds == fold) == t)] for t in (0, 1))
        yield train, test, strange


def _rates_table(header: list[str], found: dict[str, list[list[float]]]) -> str:
    """Each method's mean rates over the folds, with their range."""
    rows = [
        [name, *(f"{r.mean():.2%} ({r.min():.1%} to {r.max():.1%})" for r in np.transpose(rates))]
        for name, rates in found.items()
    ]
    return table(header, rows)


def running(bench: Bench) -> str:
    """No method is told that a session has ended."""
    found: dict[str, list[list[float]]] = {"`--open`": [], "any unseen trigram": []}
    for train, test, strange in _hdfs_folds(bench):
        model = hankelspan.train_detector(train)
        own = [model.evaluate(part, open=True)["alarm_rate"] for part in (test, strange)]
        peer = [(_unseen_trigrams(train, part, False) > 0).mean() for part in (test, strange)]
        for rates, figures in zip(found.values(), (own, peer), strict=True):
            rates.append(figures)
    header = ["method", "normal sessions that ever alarm", "anomalies caught before their end"]
    return _rates_table(header, found)


def contamination(bench: Bench) -> str:
    """The peers' thresholds are the 99th percentile of a held-out quarter of the same data."""
    found: dict[str, list[list[float]]] = {}
    for fold, (train, test, strange) in enumerate(_hdfs_folds(bench)):
        generator, count = np.random.default_rng(fold), round(0.005 * len(train) / 0.995)
        strange = [strange[i] for i in generator.permutation(len(strange))]
        train = train + strange[:count]
        train, parts = (
            [train[i] for i in generator.permutation(len(train))],
            (test, strange[count:]),
        )
        model = hankelspan.train_detector(train)
        rates = [model.evaluate(part)["alarm_rate"] for part in parts]
        found.setdefault("`detector`", []).append(rates)
        setting, fitted = train[: len(train) // 4], train[len(train) // 4 :]
        peers = {"nearest count vector": _nearest_counts, "unseen trigrams": _unseen_trigrams}
        for name, scorer in peers.items():
            threshold = np.quantile(scorer(fitted, setting), 0.99)
            rates = [(scorer(fitted, part) > threshold).mean() for part in parts]
            found.setdefault(name, []).append(rates)
    return _rates_table(["method", "false alarms", "recall"], found)
