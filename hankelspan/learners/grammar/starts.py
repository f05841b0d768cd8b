"""The grammars that EM starts from: from a Hankel matrix, at random, or from a smaller grammar.

The Hankel matrix has a row for each context, which is a pair of neighbouring symbols, and a column
for each common substring. If only constituents were counted, its rank would be at most the number
of nonterminals, so its non-negative factors are soft classes of substrings that resemble them.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import entr

from hankelspan.compiled import Array
from hankelspan.learners.grammar.dense import RuleCounts
from hankelspan.learners.grammar.inside_outside import Chart
from hankelspan.sequences.corpus import Corpus

_COLUMNS = 600  # of symbols at most, and as many longer substrings
_NEIGHBOURS = 30  # the commonest symbols, which contexts tell apart
_FACTOR_STEPS = 60
_NOISE = 0.05  # the share of random rules in a start


def hankel_start(
    corpus: Corpus, size: int, rng: np.random.Generator, longest: int = 4
) -> RuleCounts:
    """Initialise a grammar of `size` nonterminals for EM, by factoring a Hankel matrix.

    The non-negative factors put the common substrings of up to `longest` symbols into soft classes,
    which become the nonterminals. The rule A → B C is counted whenever a substring of class A is
    one of B and then one of C. A small share of random rules is mixed in.
    """
    chart = Chart.of(corpus, longest)
    columns, matrix = _hankel_matrix(corpus, chart)
    contexts, substrings = _factor(matrix, size, rng)
    classes = np.full((chart.levels[-1], size), 1 / size)
    classes[columns] = (substrings / substrings.sum(0)).T
    weights = np.sqrt(matrix.sum(0))

    binary = np.zeros((size, size, size))
    lengths = np.searchsorted(chart.levels, columns, "right")
    for split in range(1, lengths.max()):
        longer = lengths > split
        starts = chart.positions[columns[longer]]
        left = classes[chart.nodes[split, starts]]
        right = classes[chart.nodes[lengths[longer] - split, starts + split]]
        parents = classes[columns[longer]] * (weights / np.maximum(lengths - 1, 1))[longer, None]
        binary += np.tensordot(parents, left[:, :, None] * right[:, None, :], (0, 0))
    lexical = np.zeros((size, corpus.symbols + 1))
    frequencies = np.bincount(corpus.text)[chart.symbols]
    lexical[:, chart.symbols] = classes[: len(chart.symbols)].T * frequencies
    root = contexts[0] + 0.01 / size
    counts = RuleCounts(
        root / root.sum(), binary / max(binary.sum(), 1e-30), lexical / lexical.sum()
    )
    return counts.towards(random_start(corpus, size, rng), _NOISE)


def _hankel_matrix(corpus: Corpus, chart: Chart) -> tuple[Array, Array]:
    """Return the chart numbers of the common substrings, and a matrix of their counts by context.

    The matrix has a column for each of them, and a row for each context that occurs: a pair of the
    symbols before and after, in which all but the `_NEIGHBOURS` commonest symbols count as one. Row
    0 is the context of a whole string.
    """
    text = corpus.text
    ranks = np.argsort(np.argsort(-np.bincount(text)[1:], kind="stable"))
    neighbours = np.append(0, np.minimum(ranks, _NEIGHBOURS) + 1)[text]
    contexts, substrings = [], []
    starts = np.flatnonzero(text)
    for length in range(1, len(chart.nodes)):
        starts = starts[text[starts + length - 1] > 0]
        contexts.append(neighbours[starts - 1] * (_NEIGHBOURS + 2) + neighbours[starts + length])
        substrings.append(chart.nodes[length, starts])
    context, substring = np.concatenate(contexts), np.concatenate(substrings)
    by_count = np.argsort(-np.bincount(substring), kind="stable")
    single = by_count < len(chart.symbols)
    columns = np.sort(np.append(by_count[single][:_COLUMNS], by_count[~single][:_COLUMNS]))
    common = np.isin(substring, columns)
    rows = np.union1d(0, context[common])
    matrix = np.zeros((len(rows), len(columns)), np.float32)
    cells = np.searchsorted(rows, context[common]), np.searchsorted(columns, substring[common])
    np.add.at(matrix, cells, 1)
    return columns, matrix


def _factor(matrix: Array, rank: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return non-negative factors (left, right) of that `rank`, whose product is near `matrix`.

    Multiplicative updates minimise the Kullback-Leibler divergence. The left factor's columns sum
    to 1. Each column of the matrix is first divided by the square root of its sum, so that the
    commonest substrings do not take all the classes.
    """
    matrix = matrix / np.sqrt(matrix.sum(0))
    left = rng.random((len(matrix), rank), np.float32) + 0.1
    right = rng.random((rank, matrix.shape[1]), np.float32) + 0.1
    for _ in range(_FACTOR_STEPS):
        left = left * ((matrix / (left @ right)) @ right.T) + 1e-9
        left /= left.sum(0)
        right = right * (left.T @ (matrix / (left @ right))) + 1e-9
    return left, right


def random_start(corpus: Corpus, size: int, rng: np.random.Generator) -> RuleCounts:
    """Initialise a grammar of `size` nonterminals for EM, with random counts for all rules.

    Lexical rules get half of the total, and favour the symbols that are frequent in `corpus`.
    """
    binary = rng.exponential(size=(size, size, size)) ** 2
    lexical = rng.exponential(size=(size, corpus.symbols + 1)) ** 2
    lexical *= np.bincount(corpus.text[corpus.text > 0], minlength=corpus.symbols + 1)
    return RuleCounts(np.full(size, 1 / size), binary / binary.sum(), lexical / lexical.sum())


def classes_start(corpus: Corpus, size: int, rng: np.random.Generator) -> RuleCounts:
    """Initialise a grammar for EM with random binary rules, and symbols clustered by context."""
    random = random_start(corpus, size, rng)
    classes = hankel_start(corpus, size - size // 8, rng, 1).lexical
    lexical = _NOISE * random.lexical
    lexical[: len(classes)] += classes
    return RuleCounts(random.root, random.binary, lexical)


def nested_start(corpus: Corpus, size: int, rng: np.random.Generator) -> RuleCounts:
    """Initialise a grammar of at most `size` nonterminals for EM, biased towards nested brackets.

    A phrase may stand between symbols of any two classes. EM then learns which classes go together,
    however far apart they stand.
    """
    count = min((size - 1) * 7 // 16, len(np.unique(corpus.text)) - 1)
    size = min(size, 2 * count + 4)
    random = random_start(corpus, size, rng)
    classes, tails, phrases = slice(count), np.arange(count) + count, slice(2 * count, size)
    lexical = np.zeros_like(random.lexical)
    if count == len(symbols := np.unique(corpus.text)[1:]):
        lexical[np.arange(count), symbols] = 1 / count
    else:
        lexical[classes] = hankel_start(corpus, count, rng, 1).lexical
    lexical[phrases] = random.lexical[phrases]
    binary = np.zeros_like(random.binary)
    binary[tails, phrases, np.arange(count)] = rng.uniform(size=(count, size - 2 * count))
    binary /= binary.sum()
    weights = rng.uniform(1, 2, binary.shape) / (size - 2 * count)
    binary[phrases, classes, tails] = weights[phrases, classes, tails] / count**2
    binary[phrases, classes, classes] = 0.2 * weights[phrases, classes, classes] / count**2
    binary[phrases, phrases, phrases] = (
        0.2 * weights[phrases, phrases, phrases] / (size - 2 * count) ** 2
    )
    root = np.zeros(size)
    root[phrases] = 1 / (size - 2 * count)
    return RuleCounts(root, binary, lexical).towards(random, _NOISE)


STARTS = {
    "Hankel start": hankel_start,
    "start from classes": classes_start,
    "nested start": nested_start,
    "random start": random_start,
}


def regrown(counts: RuleCounts, more: int, rng: np.random.Generator) -> Iterator[RuleCounts]:
    """Yield four initial grammars for EM, each `counts` with about `more` extra nonterminals.

    They differ in how the nonterminals are made, and in how much random noise is added.
    """
    for joined, noise in (0, 0.3), (0, 0.6), (more // 3, 0.1), (more // 3, 0.3):
        yield _perturbed(_split(_rebracketed(counts, joined, rng), more - joined, rng), noise, rng)


def _split(counts: RuleCounts, more: int, rng: np.random.Generator) -> RuleCounts:
    """Return the grammar with `more` extra nonterminals, made by splitting old ones into copies.

    Those to split are drawn at random, favouring the much used ones with varied rules.
    """
    rules = counts.normalised()
    entropy = entr(rules.binary).sum((1, 2)) + entr(rules.lexical).sum(1)
    odds = np.sqrt(counts.uses * np.abs(entropy)) + 1e-9
    copied = rng.choice(counts.size, more, p=odds / odds.sum())
    shares = np.eye(counts.size)[:, np.append(np.arange(counts.size), copied)]
    return counts.mapped(shares / shares.sum(1, keepdims=True))


def _rebracketed(counts: RuleCounts, more: int, rng: np.random.Generator) -> RuleCounts:
    """Return the grammar with up to `more` new nonterminals, each deriving two adjacent old ones.

    Where A derives B (C D), it can then derive (B C) D too, and the other way round. EM alone
    cannot move such brackets.
    """
    old, rules = counts.size, counts.normalised().binary
    leading = np.einsum("abx,xcd->bcad", counts.binary, rules, optimize=True)
    trailing = np.einsum("axd,xbc->cdab", counts.binary, rules, optimize=True)
    odds = np.sqrt((leading + trailing).sum((2, 3))).ravel() + 1e-12
    pairs = rng.choice(old * old, min(more, old * old), replace=False, p=odds / odds.sum())
    grown = counts.mapped(np.eye(old, old + len(pairs)))
    for new, (left, right) in enumerate(zip(*np.divmod(pairs, old), strict=True), old):
        grown.binary[:old, new, :old] = leading[left, right]
        grown.binary[:old, :old, new] = trailing[left, right]
        grown.binary[new, left, right] = (leading[left, right] + trailing[left, right]).sum()
    return grown


def _perturbed(counts: RuleCounts, noise: float, rng: np.random.Generator) -> RuleCounts:
    """Return the counts times random factors, with random rules added in proportion to `noise`."""
    size, uses = counts.size, counts.uses
    binary = counts.binary * rng.lognormal(0, 0.7, counts.binary.shape)
    lexical = counts.lexical * rng.lognormal(0, 0.7, counts.lexical.shape)
    binary += noise * rng.exponential(size=binary.shape) ** 2 * uses[:, None, None] / (2 * size**2)
    lexical += noise / 10 * np.outer(uses, lexical.sum(0) / lexical.sum())
    return RuleCounts(counts.root + noise / size, binary, lexical)
