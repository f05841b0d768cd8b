"""Complete a Hankel block under the nuclear norm, then read an automaton off it.

Balle and Mohri, "Spectral learning of general weighted automata via constrained matrix
completion", 2012.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array
from hankelspan.learners.regressor.fits import Data

String = tuple[int, ...]

_ENTRIES = 60_000  # of a block
_EXAMPLES = 100_000  # that fill it
_LONGEST = 8  # prefix or suffix
_PENALTIES = 0.1, 0.03, 0.01, 1e-3, 1e-5  # as shares of the known entries' largest singular value
_STEPS = 60


@dataclass(frozen=True)
class CompletionBlock:
    """The entry in row p and column s is a variable for the string ps, so equal strings are tied.

    `strings[0]` numbers them for the prefixes, and `strings[a]` for the prefixes followed by a.
    The first prefix and the first suffix are empty. `counts` and `means` are of each one's labels.
    """

    strings: Array
    counts: Array
    means: Array

    @classmethod
    def of(cls, data: Data, size: int) -> CompletionBlock:
        """On the `size` most frequent prefixes and suffixes, or fewer for a large alphabet."""
        data = data.sample(_EXAMPLES, np.random.default_rng(0))
        corpus = data.corpus
        size = max(min(size, int((_ENTRIES / (corpus.symbols + 1)) ** 0.5)), 1)
        parts = np.split(corpus.text[:-1], corpus.bounds[1:-1])
        sequences = [tuple(part[1:].tolist()) for part in parts]
        prefixes = _frequent(sequences, size)
        suffixes = [suffix[::-1] for suffix in _frequent((s[::-1] for s in sequences), size)]
        numbers: dict[String, int] = {}
        strings = [
            [[numbers.setdefault(p + a + s, len(numbers)) for s in suffixes] for p in prefixes]
            for a in [(), *((symbol,) for symbol in range(1, corpus.symbols + 1))]
        ]
        places = np.array([numbers.get(sequence, len(numbers)) for sequence in sequences])
        counts, sums = (np.bincount(places, w, len(numbers) + 1)[:-1] for w in (None, data.values))
        return cls(np.array(strings), counts, sums / counts.clip(1))

    def completions(self) -> Iterator[Array]:
        """For each penalty τ, falling: the block that minimises ½ (squared error of the labelled
        entries) + τ (nuclear norm). By ADMM, with `low` as the copy that has low rank."""
        strings = self.strings.reshape(-1, self.strings.shape[2])
        uses = np.bincount(strings.ravel())
        known = uses * (self.counts > 0)
        low, dual = self.means[strings], np.zeros(strings.shape)
        largest = np.linalg.norm(low, 2)
        for penalty in _PENALTIES if largest else ():
            tie = penalty / 0.05
            for _ in range(_STEPS):
                wanted = np.bincount(strings.ravel(), (low - dual).ravel())
                block = ((known * self.means + tie * wanted) / (known + tie * uses))[strings]
                low = _shrunk(block + dual, 0.05 * largest)
                dual += block - low
            yield block.reshape(self.strings.shape)


def _frequent(sequences: Iterable[String], count: int) -> list[String]:
    """Prefixes of the distinct sequences. Of equally frequent ones, the shorter come first."""
    found = Counter(s[:end] for s in set(sequences) for end in range(min(len(s), _LONGEST) + 1))
    return sorted(found, key=lambda prefix: (-found[prefix], len(prefix), prefix))[:count]


def _shrunk(tall: Array, by: float) -> Array:
    """The matrix with each singular value lowered `by` that much, or to zero."""
    squares, right = np.linalg.eigh(tall.T @ tall)
    kept = 1 - by / np.sqrt(squares.clip(by**2))
    return np.asarray(tall @ ((right * kept) @ right.T))


def spectral(block: Array, ranks: Iterable[int]) -> Iterator[Operators]:
    """For each rank that the block has, A(a) = (H V)⁺ H(a) V with H's leading right vectors V."""
    left, singular, right = np.linalg.svd(block[0], full_matrices=False)
    whole = Operators(block[0, 0], block[1:], block[0, :, 0])
    most = int((singular > 1e-12 * singular[0]).sum())
    for rank in sorted({min(rank, most) for rank in ranks} - {0}):
        yield whole.projected((left[:, :rank] / singular[:rank]).T, right[:rank].T)
