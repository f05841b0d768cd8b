"""Carry out a job on a running cluster, from reading its corpus to writing its result."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from hankelspan.counting.corpus import Corpus
from hankelspan.counting.statistic import UNLIMITED, Hankel
from hankelspan.counting.strings import Strings
from hankelspan.elimination.qr import require_sparseqr
from hankelspan.errors import InputError
from hankelspan.limits import gigabytes
from hankelspan.options import LearnOptions, Reading
from hankelspan.pipeline.inputs import AS_LISTS, AS_STRINGS
from hankelspan.pipeline.reading import read_corpus, summarise
from hankelspan.pipeline.run import Run
from hankelspan.pipeline.selection import (
    Tree,
    check_length,
    plan_trees,
    select_bases,
    summarise_basis,
)
from hankelspan.results import Basis, BasisSummary, CorpusSummary, Outcome, RunSummary
from hankelspan.storage.durable import replacing
from hankelspan.storage.store import Job
from hankelspan.tasks.corpora import Catalogue, View, load_corpus
from hankelspan.tasks.selection import Matrix, Selected

_MOST_SPELLED = 200_000_000  # symbols of a basis that are written out


def perform(run: Run, keep_strings: bool) -> Outcome:
    job = run.manifest.job
    if "qr" in (job.basis.reducer, job.basis.method):
        require_sparseqr()
    if job.command == "basis":
        return _basis(run, keep_strings)
    return _model(run)


def _model(run: Run) -> Outcome:
    from hankelspan.pipeline.learning import learn_model
    from hankelspan.pipeline.tagging import train_tagger
    from hankelspan.storage.modelfile import SavedModel, pack_model, write_model

    job = run.manifest.job
    if job.tagging:
        corpus, trained = train_tagger(run, job.tagging)
        basis, product = None, SavedModel(_remembered(job, []), trained=trained)
    else:
        corpus, basis, learned = learn_model(run, job.learning or LearnOptions())
        product = SavedModel(_remembered(job, learned.alphabet), learned=learned)
    if job.output:
        # The checksum is recorded first, so that a resumed run knows the file for its own.
        files, run.manifest.written = pack_model(product)
        run.save()
        write_model(Path(job.output), files)
    return Outcome(_summary(run, corpus), basis, product, job.output)


def _remembered(job: Job, alphabet: list[str]) -> Reading:
    """How the model reads files. After sequences from Python, the plainest format that fits."""
    if job.sources[0].name not in (AS_STRINGS, AS_LISTS):
        return job.reading
    if job.tagging:
        return Reading("columns", tagged=True)
    if job.sources[0].name == AS_STRINGS and not {"\r", "\n"} & set(alphabet):
        return Reading("chars")
    return Reading("tokens" if all(symbol.split() == [symbol] for symbol in alphabet) else "jsonl")


def plan_basis(run: Run) -> tuple[Catalogue, Tree]:
    options = run.manifest.job.basis
    name, catalogue = read_corpus(run, run.manifest.job.sources)
    length = options.max_length or UNLIMITED
    check_length(options.statistic, length, catalogue.longest)
    (tree,) = plan_trees(run, [Matrix(View(name), Hankel(options.statistic, length))])
    return catalogue, tree


def _basis(run: Run, keep_strings: bool) -> Outcome:
    catalogue, tree = plan_basis(run)
    (task,) = select_bases(run, [tree])
    facts, output = run.receipts[task.name].facts, run.manifest.job.output
    summary = summarise_basis(tree.matrix.hankel, facts)
    _explain(run, facts, summary)
    product = None
    if keep_strings or output:
        selected = run.store.checkpoints.load(Selected, task.name)
        corpus = load_corpus(run.store.checkpoints, tree.matrix.view)
        prefixes, suffixes = (
            _spell(side, corpus, catalogue.alphabet)
            for side in (selected.prefixes, selected.suffixes)
        )
        done = _summary(run, summarise(run, catalogue))
        sizes = summary.rows, summary.columns, summary.nonzeros, summary.rank, summary.block_rank
        product = Basis(
            prefixes, suffixes, *sizes, summary.minimal, done.tasks_run, done.tasks_reused
        )
        if output:
            with replacing(Path(output)) as stream:
                stream.write(
                    json.dumps({"prefixes": prefixes, "suffixes": suffixes}).encode() + b"\n"
                )
    return Outcome(_summary(run, summarise(run, catalogue)), summary, product, output)


def _explain(run: Run, facts: dict[str, Any], summary: BasisSummary) -> None:
    if facts["unfinished"]:
        enough = gigabytes(1.3 * facts["unfinished"] + 6e8)
        run.note(
            f"A core was kept whole: finishing it needs {gigabytes(facts['unfinished'])} in one "
            f"task, and {gigabytes(run.pool.memory)} were to spare. The basis spans but is not "
            f"minimal. Resume with a --memory-limit of {enough}."
        )
    elif summary.rank is None:
        run.note(
            "The root was not reduced, so the basis spans but need not be minimal, and the rank "
            "is unknown. Widen --alpha and --gamma, or leave out --doubling, to reduce it."
        )


def _spell(strings: Strings, corpus: Corpus, alphabet: list[str]) -> list[tuple[str, ...]]:
    """In order of length, then of the alphabet."""
    if (total := strings.length.sum(dtype=np.int64)) > _MOST_SPELLED:
        raise InputError(
            f"The basis has {total:,} symbols a side, past the limit of {_MOST_SPELLED:,} for "
            "writing it out. Leave out --output, or give --max-length."
        )
    names = np.array(["", *alphabet], object)
    spelled: list[tuple[str, ...]] = []
    for length in np.unique(strings.length):
        group = strings[strings.length == length]
        rows = group.spelled(corpus).reshape(len(group), length)
        rows = rows[np.lexsort(rows.T[::-1])] if length and len(rows) > 1 else rows
        spelled += map(tuple, names[rows].tolist())
    return spelled


def _summary(run: Run, corpus: CorpusSummary) -> RunSummary:
    return RunSummary(corpus, list(run.stages.values()), run.notes)
