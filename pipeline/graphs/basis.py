"""The graph of `basis`: select a basis, and write out its strings."""

import json
from collections.abc import Iterator

import numpy as np

from hankelspan.errors import InputError, option
from hankelspan.hankel.counting.statistic import UNLIMITED, HankelSpec
from hankelspan.hankel.counting.strings import Strings, exact_length
from hankelspan.options.learning import BasisOptions
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import read_corpus, summarise
from hankelspan.pipeline.graphs.selection import (
    check_length,
    plan_trees,
    select_bases,
    summarise_basis,
)
from hankelspan.pipeline.output import BASIS_OPENING, result_file
from hankelspan.pipeline.results import Basis, BasisSummary, CorpusSummary, Outcome
from hankelspan.tasks.selection import load_basis
from hankelspan.tasks.tables import Counting

Spelled = list[tuple[str, ...]]

_MAX_SPELLED_SYMBOLS = 200_000_000  # in one side of a basis that is written out
_CHUNK_SYMBOLS = 1 << 18  # spelled out at a time


def hankel_of(options: BasisOptions, longest: int) -> HankelSpec:
    """Return the Hankel matrix that the options ask for, or refuse a length past the limit.

    `longest` is the length of the corpus's longest sequence.
    """
    check_length(options.statistic, options.max_length or UNLIMITED, longest)
    return HankelSpec(options.statistic, options.max_length or UNLIMITED)


def find_basis(run: Run, keep_strings: bool) -> Outcome:
    """Run the `basis` job: read the corpus, select a basis, and write it if asked to.

    With `keep_strings`, the outcome holds the prefixes and suffixes too.
    """
    job = run.manifest.job
    corpus = read_corpus(run, job.sources)
    hankel = hankel_of(job.basis, corpus.catalogue.longest)
    (task,) = select_bases(run, corpus, plan_trees(run, corpus, [Counting(hankel)]))
    facts = run.receipts[task.name].facts
    if facts["rank"] is None and not facts["unfinished"]:
        run.note(
            "The root was not reduced, so the basis spans but need not be minimal, and the rank "
            f"is unknown. Widen {option('alpha')} and {option('gamma')}, or leave out "
            f"{option('doubling', True)}, to reduce it."
        )
    if facts["evidence"] == "floating point":
        run.note(
            "The rank is an estimate: floating point cannot tell a tiny pivot from zero. "
            f"{option('reducer', 'exact')} gives the true one."
        )
    basis = summarise_basis(hankel, facts)
    corpus_summary = summarise(run, corpus.catalogue)
    sides = load_basis(run.store.checkpoints, task.name) if keep_strings or job.output else None
    return basis_outcome(run, corpus_summary, basis, sides, corpus.catalogue.alphabet, keep_strings)


def basis_outcome(
    run: Run,
    corpus: CorpusSummary,
    summary: BasisSummary,
    sides: tuple[Strings, Strings] | None,
    alphabet: list[str],
    keep_strings: bool,
) -> Outcome:
    """Write the basis to the job's file, if it has one, and return the job's outcome.

    `sides` are the prefixes and suffixes; they are spelled out in chunks, to bound memory.
    """
    run_summary = run.summary(corpus)
    output = run.manifest.job.output
    if output and sides:
        with result_file(run) as stream:
            for opening, side in zip((BASIS_OPENING, b'], "suffixes": ['), sides, strict=True):
                stream.write(opening)
                for number, chunk in enumerate(_spell(side, alphabet)):
                    if number:
                        stream.write(b", ")
                    stream.write(json.dumps(chunk)[1:-1].encode())
            stream.write(b"]}\n")
    prefixes: list[tuple[str, ...]] = []
    suffixes: list[tuple[str, ...]] = []
    if keep_strings and sides:
        prefixes, suffixes = (
            [string for chunk in _spell(side, alphabet) for string in chunk] for side in sides
        )
    sizes = summary.rows, summary.columns, summary.nonzeros, summary.rank, summary.block_rank
    tasks = run_summary.tasks_run, run_summary.tasks_reused
    basis = Basis(prefixes, suffixes, *sizes, summary.minimal, *tasks, summary.evidence)
    return Outcome(run_summary, summary, output, basis)


def _spell(strings: Strings, alphabet: list[str]) -> Iterator[Spelled]:
    """Yield the strings as tuples of symbols, in chunks, in shortlex order."""
    if (total := strings.length.sum(dtype=np.int64)) > _MAX_SPELLED_SYMBOLS:
        raise InputError(
            f"The basis has {total:,} symbols a side, past the limit of "
            f"{_MAX_SPELLED_SYMBOLS:,} for writing it out. Leave out {option('output')}, or give "
            f"{option('max_length')}."
        )
    if not len(strings):
        return
    names = np.array(["", *alphabet], object)
    order = np.lexsort((strings.code, strings.length))
    for group in np.split(order, np.flatnonzero(np.diff(strings.length[order])) + 1):
        length = int(strings.length[group[0]])
        if length > exact_length(strings.symbols) and len(group) > 1:  # their codes are hashes
            group = group[np.lexsort(strings[group].to_array(length).T[::-1])]
        chunk_size = _CHUNK_SYMBOLS // (length + 1) + 1
        for first in range(0, len(group), chunk_size):
            rows = strings[group[first : first + chunk_size]].to_array(length)
            yield list(map(tuple, names[rows].tolist()))
