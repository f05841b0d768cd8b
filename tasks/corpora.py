"""Stored corpora: the catalogue of their shards, and the samples that fit in one task."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.formats.reader import Found
from hankelspan.formats.shards import Shard, codes_in, numbering, sorted_alphabet
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.tasks.reading import Pieces
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class Entry:
    """A shard's checkpoint, its symbols and ends, its longest sequence, and its alphabet's size.
    Its own numbers have the catalogue's `codes` from `offset` on."""

    name: str
    size: int
    longest: int
    alphabet: int
    offset: int


@dataclass(frozen=True)
class Catalogue:
    """A stored corpus: its shards, and the alphabet that numbers the symbols of them all.

    `found` says how a table was read. Only store format 2 has `notes`.
    """

    shards: list[Entry]
    alphabet: list[str]
    codes: Array
    sequences: int
    symbols: int
    notes: list[str]
    counts: dict[str, int]
    found: Found | None = None

    @property
    def size(self) -> int:
        return self.symbols + self.sequences

    @property
    def longest(self) -> int:
        return max(shard.longest for shard in self.shards)

    def codes_of(self, shard: Entry) -> Array:
        return self.codes[shard.offset : shard.offset + shard.alphabet + 1]


def catalogue_reads(work: Work, reads: list[str], name: str) -> Catalogue:
    """`name` is what a message calls the corpus."""
    pieces = [work.load(Pieces, each) for each in reads]
    if not (shards := [shard for read in pieces for shard in read.shards]):
        raise InputError(f"{name} is empty: it holds no sequences.")
    counts = sum((Counter(read.counts) for read in pieces), Counter[str]())
    skipped = [row for read in pieces if read.found for row in read.found.skipped]
    found = pieces[0].found and replace(pieces[0].found, skipped=skipped[:6])
    return replace(_catalogue(work, shards, None), counts=dict(counts), found=found)


def catalogue_shards(work: Work, shards: list[str], numbered_like: str) -> Catalogue:
    """With another catalogue's alphabet. A symbol outside it gets the next number."""
    return _catalogue(work, shards, work.peek(Catalogue, numbered_like).alphabet)


def _catalogue(work: Work, names: list[str], alphabet: list[str] | None) -> Catalogue:
    """Symbols are first numbered as they are met, so that one shard's strings are held at once."""
    met, entries, numbers = defaultdict[str, int](count(1).__next__), [], []
    offset = sequences = symbols = 0
    for name in names:
        shard = work.peek(Shard, name)
        size = shard.symbols + shard.sequences
        entries.append(Entry(name, size, shard.longest, len(shard.alphabet), offset))
        numbers.append(np.array([0, *map(met.__getitem__, shard.alphabet)], np.int32))
        offset += len(numbers[-1])
        sequences, symbols = sequences + shard.sequences, symbols + shard.symbols
    alphabet = sorted_alphabet(met) if alphabet is None else alphabet
    codes = codes_in(numbering(alphabet), met)[np.concatenate(numbers)]
    return Catalogue(entries, alphabet, codes, sequences, symbols, [], {})


def draw_from(work: Work, shard: str, most: int, seed: int) -> Shard:
    own = work.load(Shard, shard)
    return Shard.of(heldout.at_most(own.corpus, most, seed), own.alphabet)


def split_off(work: Work, sample: str, held: bool, seed: int, fold: int, hide: bool) -> Shard:
    """With `hide`, a held-out symbol that the other part lacks is unseen, as in new data."""
    sides = heldout.split(load_corpus(work, sample), seed, fold)
    side, alphabet = sides[held], load_catalogue(work, sample).alphabet
    if held and hide:
        known = np.bincount(sides[0].text, minlength=len(alphabet) + 1) > 0
        text = np.where(known[side.text], side.text, len(alphabet) + 1)
        side = Corpus(text, len(alphabet) + 1)
        alphabet = [*alphabet, max(alphabet, default="") + "?"]
    return Shard.of(side, alphabet)


def load_catalogue(work: Work, name: str) -> Catalogue:
    found: Catalogue = work.remembered(Checkpoints.load, Catalogue, name)
    return found


def load_shard(work: Work, catalogue: str, number: int) -> Corpus:
    """In the catalogue's numbering."""
    found = load_catalogue(work, catalogue)
    shard = found.shards[number]
    return Corpus(found.codes_of(shard)[work.load(Shard, shard.name).text], len(found.alphabet))


def load_corpus(work: Work, catalogue: str) -> Corpus:
    """All of it at once: for samples, and for the examples of a tagger."""
    parts = [
        load_shard(work, catalogue, i) for i in range(len(load_catalogue(work, catalogue).shards))
    ]
    texts = (part.text[1:] for part in parts[1:])
    return Corpus(np.concatenate([parts[0].text, *texts]), parts[0].symbols)
