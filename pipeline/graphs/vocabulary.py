"""The graph of `--min-count` and `--vocabulary`."""

from dataclasses import replace

from hankelspan.options.learning import Vocabulary
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import StoredCorpus
from hankelspan.tasks import corpora
from hankelspan.tasks import vocabulary as tasks


def restricted(run: Run, stored: list[StoredCorpus], how: Vocabulary) -> list[StoredCorpus]:
    """The corpora, over the symbols that are chosen from the first."""
    first = stored[0]
    censuses = [Task("census", tasks.count_symbols, s.name) for s in first.catalogue.shards]
    chosen = StoredCorpus.made_by(
        run, Task("vocabulary", tasks.choose_symbols, first.name, censuses, how)
    )
    for note in chosen.catalogue.notes:
        run.note(note)
    return [_restricted(run, corpus, chosen.name) for corpus in stored]


def _restricted(run: Run, corpus: StoredCorpus, chosen: str) -> StoredCorpus:
    shards = [
        Task("restrict", tasks.restrict_shard, s.name, chosen) for s in corpus.catalogue.shards
    ]
    made = StoredCorpus.made_by(run, Task("alphabet", corpora.catalogue_shards, shards, chosen))
    return replace(made, catalogue=replace(made.catalogue, counts=corpus.catalogue.counts))
