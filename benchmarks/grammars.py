"""Grammars learnt from samples of known ones, beside `learn` and beside each kind of start."""

import random
import re
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import nltk
import numpy as np

import hankelspan
from benchmarks.bench import Bench, table
from benchmarks.measure import timed
from hankelspan.learners.grammar.starts import STARTS

Spans = set[tuple[int, int]]
_WRITTEN = "dyck", "palindromes", "arithmetic", "english"
_SEED = 2718
_CLOSE = 0.01  # bits a symbol


def grammars(bench: Bench) -> str:
    """Measure each source's gaps and brackets, and how near each kind of start comes by itself."""
    folder = bench.data / "grammars"
    files = [*(folder / f"{name}.pcfg" for name in _WRITTEN), *sorted(folder.glob("r*.pcfg"))]
    results = {file.stem: _measure(bench, file) for file in bench.pick(files, files[1:2])}
    return _gaps_table(results) + "\n\n" + _starts_table(results)


def _gaps_table(results: dict[str, dict[str, Any]]) -> str:
    """Return a row for each source, and one of the random grammars' means."""
    styles = {"gap": ".4f", "`learn`'s": ".4f", "on long strings": ".3f", "`learn`'s there": ".3f"}
    styles |= {"F1": ".1f", "true grammar's": ".1f", "nonterminals": ".0f", "CPU seconds": ".0f"}
    rows = dict(results)
    if drawn := [result for name, result in results.items() if name not in _WRITTEN]:
        keys = styles.keys() & drawn[0].keys()
        rows["mean of the random"] = {key: np.mean([each[key] for each in drawn]) for key in keys}
    cells = (
        [name, *(format(row[key], style) if key in row else "" for key, style in styles.items())]
        for name, row in rows.items()
    )
    return table(["source", *styles], cells)


def _starts_table(results: dict[str, dict[str, Any]]) -> str:
    """Return how far each kind of start is behind the best grammar of the whole search."""
    drawn = [result["starts"] for name, result in results.items() if name not in _WRITTEN]
    written = [name for name in _WRITTEN if name in results]
    rows = []
    for start in STARTS:
        behind = np.array([each[start] for each in drawn]).ravel()
        close = f"{np.count_nonzero(behind <= _CLOSE)} of {len(behind)}"
        mean = f"{behind.mean():.3f}" if drawn else ""
        means = (f"{np.mean(results[name]['starts'][start]):.3f}" for name in written)
        rows.append([start, close, mean, *means])
    return table(["start", "within 0.01, on the random grammars", "behind there", *written], rows)


def _measure(bench: Bench, file: Path) -> dict[str, Any]:
    """Train on a fresh sample of one grammar, and compare with that grammar on another."""
    source, rng = nltk.PCFG.fromstring(file.read_text()), random.Random(_SEED)
    train = [symbols for symbols, _ in _sample(source, bench.pick(5000, 60), 1, 20, rng)]
    test, gold = zip(*_sample(source, bench.pick(1000, 20), 1, 20, rng), strict=True)
    path = bench.scratch / f"{file.stem}.model"
    training = partial(hankelspan.train_grammar, train, output=path, cluster="none")
    seconds, model = timed(training, clock=time.process_time)
    truth, peer = hankelspan.Grammar.load(file), hankelspan.learn(train, cluster="none")

    def gaps(strings: Any) -> tuple[float, float]:
        """Return the grammar's and `learn`'s bits a symbol, less the true grammar's."""
        true_bits, bits = (each.evaluate(strings)["bits_per_symbol"] for each in (truth, model))
        return bits - true_bits, peer.evaluate(strings, baselines=False).bits_per_symbol - true_bits

    result: dict[str, Any] = dict(zip(("gap", "`learn`'s"), gaps(test), strict=True))
    if file.stem in _WRITTEN:
        long = [symbols for symbols, _ in _sample(source, bench.pick(100, 3), 25, 40, rng)]
        result["on long strings"], result["`learn`'s there"] = gaps(long)
    result["F1"], result["true grammar's"] = (
        _f1(each.apply(test), gold) for each in (model, truth)
    )
    described = hankelspan.inspect(path)
    scores = {each["name"]: each["held_out_score"] for each in described["candidates"]}
    result["starts"] = defaultdict(list)
    for name, score in scores.items():
        result["starts"][re.sub(r" \d+$", "", name)].append(max(scores.values()) - score)
    return result | {"nonterminals": described["nonterminals"], "CPU seconds": seconds}


def _sample(
    source: Any, count: int, shortest: int, longest: int, rng: random.Random
) -> list[tuple[list[str], Spans]]:
    """Draw strings with lengths in a range, each with the spans of its derivation."""
    drawn: list[tuple[list[str], Spans]] = []
    while len(drawn) < count:
        stack, symbols, spans = [source.start()], [], set()
        while stack and len(symbols) <= longest and len(stack) < 10 * longest:
            item = stack.pop()
            if isinstance(item, str):
                symbols.append(item)
            elif isinstance(item, int):  # where a constituent that ends here began
                spans.add((item, len(symbols)))
            else:
                rules = source.productions(item)
                (rule,) = rng.choices(rules, [rule.prob() for rule in rules])
                stack += [len(symbols), *reversed(rule.rhs())]
        if not stack and shortest <= len(symbols) <= longest:
            drawn.append((symbols, spans))
    return drawn


def _f1(results: list[dict[str, Any]], gold: Any) -> float:
    """Return the unlabelled bracket F1 in percent, without single symbols and whole strings."""
    matched = total = 0
    for result, true in zip(results, gold, strict=True):
        opened, found, length = [], set(), 0
        for token in re.findall(r"\(\S+|\)|[^\s)]+", result["tree"]):
            if token.startswith("("):
                opened.append(length)
            elif token == ")":
                found.add((opened.pop(), length))
            else:
                length += 1
        ours, theirs = ({(i, j) for i, j in each if 1 < j - i < length} for each in (found, true))
        matched, total = matched + len(ours & theirs), total + len(ours) + len(theirs)
    return 200 * matched / max(total, 1)
