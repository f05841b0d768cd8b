"""Stream sequences through a trained tagger, a batch at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from hankelspan.errors import InputError, option
from hankelspan.formats.inputs import Input
from hankelspan.formats.records import excerpt
from hankelspan.formats.shards import batches
from hankelspan.formats.tagged import Sentence
from hankelspan.learners.tagger.trained import TrainedTagger
from hankelspan.sequences.corpus import Corpus, split_pair


def tag(trained: TrainedTagger, sequences: Sequence[Sequence[str]]) -> list[list[str]]:
    corpus, symbols = _encoded(sequences)
    names = np.array(["", *trained.lexicon.tags], object)[trained.tag_numbers(corpus.text, symbols)]
    return [tags[1:].tolist() for tags in np.split(names, corpus.bounds[1:])[:-1]]


def tag_files(
    trained: TrainedTagger, given: Input, note: Callable[[str], object]
) -> Iterator[tuple[Sentence, list[str]]]:
    stream = given.reader().sentences()
    while batch := list(islice(stream, 2000)):
        yield from zip(batch, tag(trained, [sentence.inputs for sentence in batch]), strict=True)
    for message in given.notes:
        note(message)


def evaluate(
    trained: TrainedTagger, given: Input, note: Callable[[str], object]
) -> dict[str, float]:
    totals, gold, notes = Counter[str](), set[str](), given.notes
    for batch in batches(given.records()):
        corpus, pairs = _encoded([record.symbols for record in batch])
        mistakes = trained.mistakes(corpus, pairs)
        unseen = [False, *(not trained.lexicon.knows(split_pair(pair)[0]) for pair in pairs)]
        gold.update(split_pair(pair)[1] for pair in pairs)
        totals.update(sequences=len(corpus), symbols=int(corpus.lengths.sum()))
        totals.update(wrong=int(mistakes.sum()), flawed=int((mistakes > 0).sum()))
        totals.update(unseen_symbols=int(np.take(unseen, corpus.text).sum()))
    if new := gold.difference(trained.lexicon.tags):
        if new == gold:
            raise InputError(
                f"Training saw none of the tags, such as {excerpt(min(new))}. Check their "
                f"letter case, and {option('column')}."
            )
        notes.append(
            f"Training never saw {len(new):,} of the {len(gold):,} gold tags, such as "
            f"{excerpt(min(new))}; these count as errors."
        )
    for message in notes:
        note(message)
    if not totals["symbols"]:
        raise InputError("There are no tagged symbols to evaluate.")
    return {
        "symbol_accuracy": 1 - totals.pop("wrong") / totals["symbols"],
        "sequence_accuracy": 1 - totals.pop("flawed") / totals["sequences"],
        **totals,
    }


def _encoded(sequences: Sequence[Sequence[str]]) -> tuple[Corpus, list[str]]:
    alphabet = list(dict.fromkeys(chain.from_iterable(sequences)))
    return Corpus.encode(sequences, alphabet), alphabet
