"""The tasks that restrict a corpus to a vocabulary, replacing all other symbols by UNKNOWN."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from hankelspan.compiled import Array
from hankelspan.options.learning import UNKNOWN, Vocabulary
from hankelspan.sequences.corpus import Corpus, numbering
from hankelspan.sequences.shards import Shard, sorted_alphabet
from hankelspan.tasks.corpora import Catalogue, load_catalogue
from hankelspan.tasks.work import Work

_NOTED_SHARE = 0.25  # the user is told if more of the corpus than this becomes unknown


@dataclass(frozen=True)
class SymbolCounts:
    """How often each symbol occurs in a shard, indexed by the shard's own symbol numbers."""

    counts: Array


def count_symbols(work: Work, shard: str) -> SymbolCounts:
    """Count the occurrences of each symbol in a shard, with each sequence counted by its weight."""
    loaded = work.load(Shard, shard)
    copies = None
    if loaded.weights is not None:
        copies = np.append(1, np.repeat(loaded.weights, loaded.corpus.lengths + 1))
    return SymbolCounts(np.bincount(loaded.text, copies, len(loaded.alphabet) + 1).astype(np.int64))


def choose_symbols(work: Work, corpus: str, censuses: list[str], options: Vocabulary) -> Catalogue:
    """Choose the most frequent symbols that `options` allow, plus UNKNOWN, as the vocabulary.

    `censuses` name the symbol counts of each shard of `corpus`. The vocabulary is returned as the
    alphabet of a catalogue with no shards, with a note if much of the corpus is left out.
    """
    whole = load_catalogue(work, corpus)
    counts = np.zeros(len(whole.alphabet) + 1, np.int64)
    for shard, name in zip(whole.shards, censuses, strict=True):
        counts[whole.codes_of(shard)] += work.load(SymbolCounts, name).counts
    seen = dict(zip(whole.alphabet, counts[1:].tolist(), strict=True))
    allowed = (
        s for s in options.symbols or seen if s != UNKNOWN and seen.get(s, 0) >= options.min_count
    )
    kept = {UNKNOWN, *sorted(allowed, key=lambda symbol: -seen.get(symbol, 0))[: options.size]}
    lost = [count for symbol, count in seen.items() if symbol not in kept]
    share = sum(lost) / max(whole.counted[1], 1)
    note = (
        f"{len(lost):,} of {len(seen):,} distinct symbols, {share:.1%} "
        f"of the corpus, are read as {UNKNOWN}."
    )
    notes = [note] if share > _NOTED_SHARE else []
    return Catalogue([], sorted_alphabet(kept), np.zeros(0, np.int32), 0, 0, notes, {})


def restrict_shard(work: Work, shard: str, vocabulary: str) -> Shard:
    """Return the shard with every symbol outside the vocabulary replaced by UNKNOWN."""
    loaded = work.load(Shard, shard)
    kept = set(load_catalogue(work, vocabulary).alphabet)
    names = [symbol if symbol in kept else UNKNOWN for symbol in loaded.alphabet]
    alphabet = sorted_alphabet(names)
    codes = numbering(alphabet)
    text = np.array([0, *map(codes.__getitem__, names)], np.int32)[loaded.text]
    return replace(Shard.of(Corpus(text, len(alphabet)), alphabet), weights=loaded.weights)
