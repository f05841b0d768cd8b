"""The graph of `--min-count` and `--vocabulary`."""

from dataclasses import replace

from hankelspan.options.learning import Vocabulary
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import StoredCorpus
from hankelspan.tasks import corpora
from hankelspan.tasks import vocabulary as tasks


def restrict_corpora(
    run: Run, stored: list[StoredCorpus], vocabulary: Vocabulary
) -> list[StoredCorpus]:
    """Choose a vocabulary from the first corpus, and return each corpus restricted to it.

    A symbol outside the vocabulary is replaced by UNKNOWN, not removed.
    """
    first = stored[0]
    censuses = [Task("census", tasks.count_symbols, s.name) for s in first.catalogue.shards]
    chosen = StoredCorpus.made_by(
        run, Task("vocabulary", tasks.choose_symbols, first.name, censuses, vocabulary)
    )
    for note in chosen.catalogue.notes:
        run.note(note)
    return [_restrict_corpus(run, corpus, chosen.name) for corpus in stored]


def _restrict_corpus(run: Run, corpus: StoredCorpus, chosen: str) -> StoredCorpus:
    """Return the corpus with every symbol outside the catalogue `chosen` replaced by UNKNOWN."""
    shards = [
        Task("restrict", tasks.restrict_shard, s.name, chosen) for s in corpus.catalogue.shards
    ]
    result = StoredCorpus.made_by(run, Task("alphabet", corpora.catalogue_shards, shards, chosen))
    return replace(result, catalogue=replace(result.catalogue, counts=corpus.catalogue.counts))
