"""The job of `basis`: select one, and spell it out."""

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

_MOST_SPELLED = 200_000_000  # symbols of a basis that are written out
_AT_A_TIME = 1 << 18  # symbols


def hankel_of(options: BasisOptions, longest: int) -> HankelSpec:
    check_length(options.statistic, options.max_length or UNLIMITED, longest)
    return HankelSpec(options.statistic, options.max_length or UNLIMITED)


def find_basis(run: Run, keep_strings: bool) -> Outcome:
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
    found, read = summarise_basis(hankel, facts), summarise(run, corpus.catalogue)
    sides = load_basis(run.store.checkpoints, task.name) if keep_strings or job.output else None
    return basis_outcome(run, read, found, sides, corpus.catalogue.alphabet, keep_strings)


def basis_outcome(
    run: Run, corpus: CorpusSummary, found: BasisSummary, sides: tuple[Strings, Strings] | None,
    alphabet: list[str], keep_strings: bool,
) -> Outcome:  # fmt: skip
    """Write the basis if that was asked for, a few strings at a time."""
    done, output, basis = run.summary(corpus), run.manifest.job.output, None
    if output and sides:
        with result_file(run) as stream:
            for opening, side in zip((BASIS_OPENING, b'], "suffixes": ['), sides, strict=True):
                stream.write(opening)
                for number, some in enumerate(_spell(side, alphabet)):
                    stream.write(b", " * bool(number) + json.dumps(some)[1:-1].encode())
            stream.write(b"]}\n")
    if keep_strings and sides:
        prefixes, suffixes = (
            [x for some in _spell(side, alphabet) for x in some] for side in sides
        )
        sizes = found.rows, found.columns, found.nonzeros, found.rank, found.block_rank
        tasks = done.tasks_run, done.tasks_reused
        basis = Basis(prefixes, suffixes, *sizes, found.minimal, *tasks, found.evidence)
    return Outcome(done, found, output, basis)


def _spell(strings: Strings, alphabet: list[str]) -> Iterator[Spelled]:
    """In order of length, then of the alphabet, which for short strings is that of their codes."""
    if (total := strings.length.sum(dtype=np.int64)) > _MOST_SPELLED:
        raise InputError(
            f"The basis has {total:,} symbols a side, past the limit of {_MOST_SPELLED:,} for "
            f"writing it out. Leave out --output, or give {option('max_length')}."
        )
    names, order = np.array(["", *alphabet], object), np.lexsort((strings.code, strings.length))
    for group in (
        np.split(order, np.flatnonzero(np.diff(strings.length[order])) + 1) if len(order) else ()
    ):
        length = int(strings.length[group[0]])
        if length > exact_length(strings.symbols) and len(group) > 1:
            group = group[np.lexsort(strings[group].spelled(length).T[::-1])]
        for first in range(0, len(group), size := _AT_A_TIME // (length + 1) + 1):
            rows = strings[group[first : first + size]].spelled(length)
            yield list(map(tuple, names[rows].tolist()))
