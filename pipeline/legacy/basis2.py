"""Read the result of a finished `basis` of store format 2, whose tasks have changed since."""

from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.basis import basis_outcome
from hankelspan.pipeline.graphs.reading import read_corpus, summarise
from hankelspan.pipeline.graphs.selection import summarise_basis
from hankelspan.pipeline.results import Outcome
from hankelspan.tasks.selection import load_basis


def stored_basis(run: Run, keep_strings: bool) -> Outcome:
    """Load the run and basis summaries of a finished `basis` job from a store of format 2.

    The basis is also written to the job's output, if it has one. With `keep_strings`, the result
    also holds its prefixes and suffixes.
    """
    job, checkpoints, claim = run.manifest.job, run.store.checkpoints, run.manifest.bases[-1]
    hankel = HankelSpec(**claim["how"]["hankel"])
    summary = summarise_basis(hankel, checkpoints.facts(claim["basis"]) or {})
    catalogue = read_corpus(run, job.sources).catalogue
    sides = load_basis(checkpoints, claim["basis"]) if keep_strings or job.output else None
    corpus = summarise(run, catalogue)
    return basis_outcome(run, corpus, summary, sides, catalogue.alphabet, keep_strings)
