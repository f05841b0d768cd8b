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


def _unseen_trigrams(train: Log, tried: Log) -> np.ndarray:
    def trigrams(sequence: list[str]) -> list[tuple[str, str, str]]:
        marked = ["^", "^", *sequence, "$"]
        return list(zip(marked, marked[1:], marked[2:], strict=False))

    known = {trigram for sequence in train for trigram in trigrams(sequence)}
    return np.array([1 - sum(map(known.__contains__, trigrams(s))) / (len(s) + 1) for s in tried])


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
