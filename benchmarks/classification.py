"""Authors of passages and kinds of attack, beside tf-idf with logistic regression."""

import gzip
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import hankelspan
from benchmarks.bench import Bench, table
from benchmarks.detection import ATTACKS, log

Pairs = list[tuple[Sequence[str], str]]
_NOVELS = {
    "Burnett": ("Garden_1911", "Princess_1905"),
    "Dickens": ("Bleak_1853", "Oliver_1839"),
    "Hardy": ("Jude_1895", "Tess_1891"),
    "Morris": ("Roots_1890", "Wood_1894"),
}
_PASSAGE = 100


def _passages(bench: Bench, part: int, count: int, seed: int) -> Pairs:
    generator, found = np.random.default_rng(seed), []
    for author, titles in _NOVELS.items():
        file = bench.data / "novels" / f"{author}_{titles[part]}.txt.gz"
        text = " ".join(gzip.decompress(file.read_bytes()).decode("utf-8-sig").split())
        starts = generator.permutation(len(text) // _PASSAGE)[:count] * _PASSAGE
        found += [(text[start : start + _PASSAGE], author) for start in starts]
    return found


def _authors(bench: Bench, seed: int) -> list[Pairs]:
    sizes = bench.pick((1500, 400), (20, 10))
    return [_passages(bench, part, count, seed) for part, count in enumerate(sizes)]


def _attacks(bench: Bench, seed: int) -> list[Pairs]:
    count = bench.pick(None, 6)
    pairs = [(calls, name) for name in ATTACKS for calls in log(bench, f"adfa-{name}")[:count]]
    classes = [name for _, name in pairs]
    return list(train_test_split(pairs, test_size=0.3, random_state=seed, stratify=classes))


def _ngrams(sequence: Sequence[str]) -> list[str]:
    shifted = [sequence[shift:] for shift in range(4)]
    return [" ".join(gram) for n in range(1, 5) for gram in zip(*shifted[:n], strict=False)]


def _figures(train: Pairs, test: Pairs) -> list[float]:
    ours = hankelspan.train_classifier(train).evaluate(test)
    vectorizer = TfidfVectorizer(analyzer=_ngrams, sublinear_tf=True)
    peer = make_pipeline(vectorizer, LogisticRegression(C=10, max_iter=500))
    sequences, labels = zip(*test, strict=True)
    chances = peer.fit(*zip(*train, strict=True)).predict_proba(sequences)
    right = np.mean(peer.classes_[chances.argmax(axis=1)] == np.array(labels))
    return [ours["accuracy"], right, ours["log_loss"], log_loss(labels, chances)]


def classifier(bench: Bench) -> str:
    rows = []
    for name, task, draws in (("authors", _authors, 2), ("ADFA's attacks", _attacks, 4)):
        figures = [_figures(*task(bench, seed)) for seed in range(bench.pick(draws, 1))]
        rows.append([name, len(figures), *(f"{each:.3f}" for each in np.mean(figures, axis=0))])
    return table(["task", "draws", "accuracy", "tf-idf's", "log loss", "tf-idf's"], rows)
