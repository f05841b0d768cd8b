"""What the choice of rows and columns is worth to a model, at equal states."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from benchmarks.bench import Bench, table
from benchmarks.peers import read
from hankelspan.compiled import Array
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import StringSet
from hankelspan.hankel.counting.tally import tally
from hankelspan.hankel.counting.trie import Trie
from hankelspan.hankel.selection.baselines import Choice, select_baseline
from hankelspan.hankel.spectral.blocks import SpectralBlocks, gather_entries
from hankelspan.hankel.spectral.factors import spectral_step
from hankelspan.linalg.dense import Echelon, centred_residues
from hankelspan.linalg.exact import dense_eliminator, reduce_exactly
from hankelspan.linalg.primes import primes_for
from hankelspan.models.base import Design
from hankelspan.models.candidates import best
from hankelspan.models.ngram import Trigrams
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus


def heaviest_basis(matrix: csr_array, columns: Array) -> Array:
    """Of all minimal sets of rows that span, the one of the greatest sums. Rows form a matroid, so
    that is the first independent ones in that order. `columns` must span."""
    order, prime = np.argsort(-matrix.sum(axis=1), kind="stable"), primes_for(matrix)[0]
    narrow, kept = matrix[:, columns], order[:0]
    for first in range(0, len(order), len(columns)):
        rows = np.append(kept, order[first : first + len(columns)])
        echelon = Echelon(centred_residues(narrow[rows], prime), prime)
        kept = rows[np.sort(echelon.labels[: echelon.reduce(0, len(rows), 0, needed_later=False)])]
        if len(kept) == len(columns):
            break
    return kept


def _exact(block: HankelBlock) -> Choice:
    found = reduce_exactly(block.matrix, dense_eliminator(4e9))
    return found.rows, found.columns


def _heaviest(block: HankelBlock) -> Choice:
    rows, columns = _exact(block)
    return heaviest_basis(block.matrix, columns), heaviest_basis(block.matrix.T.tocsr(), rows)


def _with_empty(every: Strings, chosen: Array) -> StringSet:
    return StringSet(every[np.append(np.flatnonzero(every.length == 0), chosen)])


def _trie(corpus: Corpus, hankel: HankelSpec) -> Trie:
    return Trie(tally(corpus.marked(), hankel), hankel, Branch())


def _column(corpus: Corpus, design: Design, states: int) -> Iterator[str]:
    """For each choice: held-out bits, the rows, and CPU seconds to choose, count and factor."""
    (fit, held), kind = heldout.split(corpus, 0), design.model
    trie, shifted = _trie(fit, design.hankel()), _trie(fit, design.hankel(shifted=True))
    block = HankelBlock.count(trie, trie.rows)
    rival = partial(select_baseline, size=len(_exact(block)[0]), seed=0)
    choices: list[Callable[[HankelBlock], Choice]] = [
        partial(rival, method="all"),
        _exact,
        _heaviest,
    ]
    for choice in [*choices, *(partial(rival, method=m) for m in ("matching", "frequent"))]:
        began = time.process_time()
        rows, columns = map(_with_empty, (block.rows, block.columns), choice(block))
        shape = len(rows.members), len(columns.members)
        blocks = SpectralBlocks.assemble(
            gather_entries(shifted, rows, columns), shape, fit.symbols + 2
        )
        factors = spectral_step(blocks, states, kind.factoring(blocks, 0))
        seconds, untried = time.process_time() - began, [design.candidate(factors.states)]
        found = best(kind.tune(design, factors, untried, Trigrams.of(fit).unigram, held))
        yield f"{found.bits:.4f}; {shape[0]:,}; {seconds:.2f} s"


def bases(bench: Bench) -> str:
    text = read(bench.war_and_peace("train"), "chars")
    runs = {"War and Peace": (text, Design("window", "substring", bench.pick(4, 2)), 128)}
    for problem, states in bench.pick(((3, 29), (13, 70), (28, 14), (31, 14)), ()):
        corpus = read(bench.data / "pautomac" / f"{problem}.pautomac.train", "pautomac")
        runs[f"PAutomaC {problem}"] = corpus, Design("automaton", "substring", 9), states
    names = (
        "the whole matrix",
        "the exact basis",
        "the heaviest exact basis",
        "matching",
        "frequent",
    )
    columns = [list(_column(*run)) for run in runs.values()]
    header = [f"{name}, {states} states" for name, (*_, states) in runs.items()]
    return table(["rows and columns", *header], zip(names, *columns, strict=True))
