"""The tasks that keep some symbols of a corpus, and read all others as one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hankelspan.compiled import Array
from hankelspan.formats.shards import Shard, numbering, sorted_alphabet
from hankelspan.options.learning import UNKNOWN, Vocabulary
from hankelspan.sequences.corpus import Corpus
from hankelspan.tasks.corpora import Catalogue, load_catalogue
from hankelspan.tasks.work import Work

_MUCH = 0.25  # of a corpus to lose without a word


@dataclass(frozen=True)
class SymbolCounts:
    """By the shard's own numbers."""

    counts: Array


def count_symbols(work: Work, shard: str) -> SymbolCounts:
    own = work.load(Shard, shard)
    return SymbolCounts(np.bincount(own.text, minlength=len(own.alphabet) + 1))


def choose_symbols(work: Work, corpus: str, censuses: list[str], how: Vocabulary) -> Catalogue:
    """A catalogue of no shards, for its alphabet and its note."""
    whole = load_catalogue(work, corpus)
    counts = np.zeros(len(whole.alphabet) + 1, np.int64)
    for shard, name in zip(whole.shards, censuses, strict=True):
        counts[whole.codes_of(shard)] += work.load(SymbolCounts, name).counts
    seen = dict(zip(whole.alphabet, counts[1:].tolist(), strict=True))
    allowed = (s for s in how.symbols or seen if s != UNKNOWN and seen.get(s, 0) >= how.min_count)
    kept = {UNKNOWN, *sorted(allowed, key=lambda symbol: -seen.get(symbol, 0))[: how.size]}
    lost = [count for symbol, count in seen.items() if symbol not in kept]
    share = sum(lost) / max(whole.symbols, 1)
    note = (
        f"{len(lost):,} of {len(seen):,} distinct symbols, {share:.1%} "
        f"of the corpus, are read as {UNKNOWN}."
    )
    notes = [note] * (share > _MUCH)
    return Catalogue([], sorted_alphabet(kept), np.zeros(0, np.int32), 0, 0, notes, {})


def restrict_shard(work: Work, shard: str, vocabulary: str) -> Shard:
    own, kept = work.load(Shard, shard), set(load_catalogue(work, vocabulary).alphabet)
    names = [symbol if symbol in kept else UNKNOWN for symbol in own.alphabet]
    codes = numbering(alphabet := sorted_alphabet(names))
    text = np.array([0, *map(codes.__getitem__, names)], np.int32)[own.text]
    return Shard.of(Corpus(text, len(alphabet)), alphabet)
