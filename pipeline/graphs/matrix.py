"""The graph of `hankel_matrix`: count a corpus's windows, and select nothing."""

from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.options.learning import BasisOptions
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import StoredCorpus, read_corpus, summarise
from hankelspan.pipeline.graphs.selection import check_length, check_table_size
from hankelspan.pipeline.graphs.tables import Tables, count_windows
from hankelspan.pipeline.results import Outcome
from hankelspan.storage.store import StoredMatrix
from hankelspan.tasks.tables import Counting


def hankel_of(options: BasisOptions, longest: int) -> HankelSpec:
    """Return the specification of the Hankel matrix to count: its statistic and string length.

    A length past the supported limit is refused. `longest` is the length of the corpus's longest
    sequence.
    """
    hankel = HankelSpec.of(options.statistic, options.max_length)
    check_length(hankel.statistic, hankel.max_length, longest)
    return hankel


def count_matrix(run: Run) -> Outcome:
    """Read the corpus, and count and store the substrings that define its Hankel matrix.

    The tables of counts are recorded in the manifest. Returns that record and the run's summary.
    """
    job = run.manifest.job
    corpus = read_corpus(run, job.sources)
    hankel = hankel_of(job.basis, corpus.catalogue.longest)
    check_table_size(run, corpus, hankel, None)
    (tables,) = count_windows(run, [(corpus, Counting(hankel))])
    run.compute(*(table for table, _ in tables.leaves))  # which `clean` may have dropped
    run.manifest.matrix = stored_matrix(corpus, tables)
    return Outcome(run.summary(summarise(run, corpus.catalogue)), None, matrix=run.manifest.matrix)


def stored_matrix(corpus: StoredCorpus, tables: Tables) -> StoredMatrix:
    """Return the manifest's record of a counted Hankel matrix.

    It names the corpus and the stored tables of substring counts, with the keys that divide them.
    """
    lows: dict[str, int] = {}
    for table, branch in tables.leaves:
        lows.setdefault(table.name, branch.low)
    return StoredMatrix(corpus.name, tables.how.hankel, list(lows), list(lows.values())[1:])
