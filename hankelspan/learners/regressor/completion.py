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
from hankelspan.learners.regressor.fits import RegressionData

String = tuple[int, ...]

_MAX_ENTRIES = 60_000  # of a block
_MAX_EXAMPLES = 100_000  # that fill a block
_MAX_AFFIX = 8  # the length of a prefix or a suffix
_PENALTIES = 0.1, 0.03, 0.01, 1e-3, 1e-5  # as shares of the known entries' largest singular value
_ADMM_STEPS = 60  # for each penalty
_THRESHOLD = 0.05  # by which a step lowers the singular values, on the same scale


@dataclass(frozen=True)
class CompletionBlock:
    """A partly known Hankel block, in which the entries of one string are one variable.

    `strings[0, p, s]` is the variable of the prefix p followed by the suffix s, and
    `strings[a, p, s]` that of the string with the symbol a in between. The first prefix and the
    first suffix are empty. `counts` and `means` are the number and the mean of a variable's labels.
    """

    strings: Array
    counts: Array
    means: Array

    @classmethod
    def from_data(cls, data: RegressionData, size: int) -> CompletionBlock:
        """Build a partly known Hankel block on the `size` commonest prefixes and suffixes.

        Its known entries are the mean labels of `data`, which is subsampled if it is large. A large
        alphabet gets a smaller block. Examples whose string is not in the block are ignored.
        """
        data = data.sample(_MAX_EXAMPLES, np.random.default_rng(0))
        corpus = data.corpus
        size = max(min(size, int((_MAX_ENTRIES / (corpus.symbols + 1)) ** 0.5)), 1)
        parts = np.split(corpus.text[:-1], corpus.bounds[1:-1])
        sequences = [tuple(part[1:].tolist()) for part in parts]
        prefixes = _frequent_prefixes(sequences, size)
        reversals = (sequence[::-1] for sequence in sequences)
        suffixes = [suffix[::-1] for suffix in _frequent_prefixes(reversals, size)]
        variables: dict[String, int] = {}
        strings = [
            [[variables.setdefault(p + a + s, len(variables)) for s in suffixes] for p in prefixes]
            for a in [(), *((symbol,) for symbol in range(1, corpus.symbols + 1))]
        ]
        outside = len(variables)
        indices = np.array([variables.get(sequence, outside) for sequence in sequences])
        counts = np.bincount(indices, minlength=outside + 1)[:-1]
        sums = np.bincount(indices, data.values, minlength=outside + 1)[:-1]
        return cls(np.array(strings), counts, sums / counts.clip(1))

    def completions(self) -> Iterator[Array]:
        """Yield the completed block, shaped like `strings`, for each penalty τ in falling order.

        It minimises ½ (squared error of the labelled entries) + τ (nuclear norm), where the
        matrices `strings[a]` are stacked into one. The method is ADMM, which alternates between a
        Hankel copy and a low-rank copy. Nothing is yielded if all labels in the block are zero.
        """
        strings = self.strings.reshape(-1, self.strings.shape[2])
        uses = np.bincount(strings.ravel())
        known = uses * (self.counts > 0)
        low_rank = self.means[strings]
        dual = np.zeros(strings.shape)
        largest = np.linalg.norm(low_rank, 2)
        if not largest:
            return
        for penalty in _PENALTIES:
            rho = penalty / _THRESHOLD
            for _ in range(_ADMM_STEPS):
                sums = np.bincount(strings.ravel(), (low_rank - dual).ravel())
                block = ((known * self.means + rho * sums) / (known + rho * uses))[strings]
                low_rank = _soft_threshold(block + dual, _THRESHOLD * largest)
                dual += block - low_rank
            yield block.reshape(self.strings.shape)


def _frequent_prefixes(sequences: Iterable[String], count: int) -> list[String]:
    """Return the `count` commonest prefixes of the distinct sequences. Ties go to the shorter.

    They include the empty prefix, and have at most `_MAX_AFFIX` symbols.
    """
    counts = Counter(s[:end] for s in set(sequences) for end in range(min(len(s), _MAX_AFFIX) + 1))
    return sorted(counts, key=lambda prefix: (-counts[prefix], len(prefix), prefix))[:count]


def _soft_threshold(tall: Array, threshold: float) -> Array:
    """Return the matrix with each singular value lowered by `threshold`, but not below zero."""
    squares, right = np.linalg.eigh(tall.T @ tall)
    factors = 1 - threshold / np.sqrt(squares.clip(threshold**2))
    return np.asarray(tall @ ((right * factors) @ right.T))


def spectral_automata(block: Array, ranks: Iterable[int]) -> Iterator[Operators]:
    """Yield the spectral automaton of a completed Hankel block for each distinct rank.

    The `ranks` are capped at the block's own. A(a) = (H V)⁺ H(a) V, where H is `block[0]`, H(a) is
    `block[a]`, and V holds H's leading right singular vectors.
    """
    left, singular, right = np.linalg.svd(block[0], full_matrices=False)
    unprojected = Operators(block[0, 0], block[1:], block[0, :, 0])
    max_rank = int((singular > 1e-12 * singular[0]).sum())
    for rank in sorted({min(rank, max_rank) for rank in ranks} - {0}):
        yield unprojected.projected((left[:, :rank] / singular[:rank]).T, right[:rank].T)
