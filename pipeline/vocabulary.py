"""The graph of `--min-count` and `--vocabulary`."""

from dataclasses import replace

from hankelspan.options.learning import Vocabulary
from hankelspan.pipeline.graph import Task
from hankelspan.pipeline.reading import Stored
from hankelspan.pipeline.run import Run
from hankelspan.tasks import corpora
from hankelspan.tasks import vocabulary as tasks


def restricted(run: Run, stored: list[Stored], how: Vocabulary) -> list[Stored]:
    """The corpora, over the symbols that are chosen from the first."""
    first = stored[0]
    censuses = [Task("census", tasks.count_symbols, s.name) for s in first.catalogue.shards]
    chosen = Stored.made_by(
        run, Task("vocabulary", tasks.choose_symbols, first.name, censuses, how)
    )
    for note in chosen.catalogue.notes:
        run.note(note)
    return [_restricted(run, corpus, chosen.name) for corpus in stored]


def _restricted(run: Run, corpus: Stored, chosen: str) -> Stored:
    shards = [
        Task("restrict", tasks.restrict_shard, s.name, chosen) for s in corpus.catalogue.shards
    ]
    made = Stored.made_by(run, Task("alphabet", corpora.catalogue_shards, shards, chosen))
    return replace(made, catalogue=replace(made.catalogue, counts=corpus.catalogue.counts))
