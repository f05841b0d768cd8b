"""The graph of `basis`: select a basis, and write out its strings."""

import json
from collections.abc import Iterator

import numpy as np

from hankelspan.errors import InputError, option
from hankelspan.hankel.counting.spelling import Spelled, shortlex_order, spell_in_chunks
from hankelspan.hankel.counting.strings import Strings
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.matrix import hankel_of, stored_matrix
from hankelspan.pipeline.graphs.reading import read_corpus, summarise
from hankelspan.pipeline.graphs.selection import (
    plan_trees,
    select_bases,
    summarise_basis,
)
from hankelspan.pipeline.output import BASIS_OPENING, result_file
from hankelspan.pipeline.results import Basis, BasisSummary, CorpusSummary, Outcome
from hankelspan.tasks.selection import load_basis
from hankelspan.tasks.tables import Counting

_MAX_SPELLED_SYMBOLS = 200_000_000  # in one side of a basis that is written out


def find_basis(run: Run, keep_strings: bool) -> Outcome:
    """Run the `basis` job: read the corpus, select a basis, and write it if asked to.

    With `keep_strings`, the outcome holds the prefixes and suffixes too.
    """
    job = run.manifest.job
    corpus = read_corpus(run, job.sources)
    hankel = hankel_of(job.basis, corpus.catalogue.longest)
    (tree,) = plan_trees(run, corpus, [Counting(hankel)])
    (task,) = select_bases(run, corpus, [tree])
    run.manifest.matrix = stored_matrix(corpus, tree.forward)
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

    `sides` are the prefixes and suffixes, or None if they are not needed; they are spelled out in
    chunks, to bound memory. The outcome holds them only with `keep_strings`.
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
    """Return the strings as tuples of symbols, in chunks, in shortlex order.

    More than `_MAX_SPELLED_SYMBOLS` symbols in all raise an `InputError`.
    """
    if (total := strings.length.sum(dtype=np.int64)) > _MAX_SPELLED_SYMBOLS:
        raise InputError(
            f"The basis has {total:,} symbols a side, past the limit of "
            f"{_MAX_SPELLED_SYMBOLS:,} for writing it out. Leave out {option('output')}, or give "
            f"{option('max_length')}."
        )
    return spell_in_chunks(strings, shortlex_order(strings), alphabet)
