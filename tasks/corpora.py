"""The tasks that catalogue a corpus's shards, and draw samples and splits of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.formats.reader import ReadingReport
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus, numbering
from hankelspan.sequences.shards import Shard, codes_in, sorted_alphabet
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.sources import Source
from hankelspan.tasks.reading import Pieces
from hankelspan.tasks.work import Work

_SKIPPED_ROWS = 6  # examples of skipped rows that a catalogue keeps


@dataclass(frozen=True)
class ShardEntry:
    """A catalogue's record of one shard.

    `name` is its checkpoint, `size` its symbols plus sequence ends, `longest` its longest sequence,
    and `alphabet` its number of distinct symbols. Its part of the catalogue's `codes` begins at
    `offset`.
    """

    name: str
    size: int
    longest: int
    alphabet: int
    offset: int


@dataclass(frozen=True)
class Catalogue:
    """A stored corpus: its shards, and one alphabet that numbers the symbols of them all.

    `codes` maps each shard's own symbol numbers to that alphabet's. `counts` tallies oddities such
    as blank lines, and `found` says how a table was read. `notes` are messages for the user; only a
    vocabulary and store format 2 have any. Where sequences have weights, `weighted` holds the
    numbers of sequences and of symbols that they stand for.
    """

    shards: list[ShardEntry]
    alphabet: list[str]
    codes: Array
    sequences: int
    symbols: int
    notes: list[str]
    counts: dict[str, int]
    found: ReadingReport | None = None
    weighted: list[int] | None = None

    @property
    def counted(self) -> tuple[int, int]:
        """The numbers of sequences and of symbols, where a sequence of weight w counts w times."""
        sequences, symbols = self.weighted or (self.sequences, self.symbols)
        return sequences, symbols

    @property
    def size(self) -> int:
        """The number of symbols plus sequence ends."""
        return self.symbols + self.sequences

    @property
    def longest(self) -> int:
        """The length of the longest sequence."""
        return max(shard.longest for shard in self.shards)

    def codes_of(self, shard: ShardEntry) -> Array:
        """Return the array that maps a shard's symbol numbers to the catalogue's; 0 maps to 0."""
        return self.codes[shard.offset : shard.offset + shard.alphabet + 1]


def catalogue_reads(work: Work, reads: list[str], name: str) -> Catalogue:
    """Return the catalogue (shard list and alphabet) of a corpus that was read in pieces.

    `reads` name the stored results of the reading tasks. If they hold no sequences, this raises an
    `InputError` that refers to the corpus as `name`.
    """
    pieces = [work.load(Pieces, each) for each in reads]
    if not (shards := [shard for read in pieces for shard in read.shards]):
        raise InputError(f"{name} is empty: it holds no sequences.")
    counts = sum((Counter(read.counts) for read in pieces), Counter[str]())
    skipped = [row for read in pieces if read.found for row in read.found.skipped]
    detected = pieces[0].found and replace(pieces[0].found, skipped=skipped[:_SKIPPED_ROWS])
    return replace(_build_catalogue(work, shards, None), counts=dict(counts), found=detected)


def catalogue_shards(work: Work, shards: list[str], numbered_like: str) -> Catalogue:
    """Return a catalogue of `shards` that uses the alphabet of the catalogue `numbered_like`.

    All symbols outside that alphabet share one number, the next after its last symbol's.
    """
    return _build_catalogue(work, shards, work.load_lazily(Catalogue, numbered_like).alphabet)


def _build_catalogue(work: Work, names: list[str], alphabet: list[str] | None) -> Catalogue:
    """Return the catalogue of the named shards, over `alphabet` or else all their symbols.

    Symbols are first numbered as they are met, so that only one shard's alphabet is loaded at a
    time.
    """
    met = defaultdict[str, int](count(1).__next__)
    entries = []
    numbers = []
    copies = []
    offset = sequences = symbols = 0
    for name in names:
        shard = work.load_lazily(Shard, name)
        size = shard.symbols + shard.sequences
        entries.append(ShardEntry(name, size, shard.longest, len(shard.alphabet), offset))
        numbers.append(np.array([0, *map(met.__getitem__, shard.alphabet)], np.int32))
        offset += len(numbers[-1])
        sequences += shard.sequences
        symbols += shard.symbols
        if shard.weights is not None:
            weights = shard.weights[:]
            copies.append([weights.sum(), weights @ work.load(Shard, name).corpus.lengths])
    alphabet = sorted_alphabet(met) if alphabet is None else alphabet
    codes = codes_in(numbering(alphabet), met)[np.concatenate(numbers)]
    weighted = np.sum(copies, axis=0).tolist() if copies else None
    return Catalogue(entries, alphabet, codes, sequences, symbols, [], {}, weighted=weighted)


def weigh_shard(work: Work, shard: str, weights: Source, first: int) -> Shard:
    """Attach to a shard how often each of its sequences counts.

    `weights` is a file of one uint64 for each sequence of the corpus, and `first` is the index
    there of this shard's first sequence.
    """
    loaded = work.load(Shard, shard)
    own = weights.read_uint64(work.checkpoints.backend)[first : first + loaded.sequences]
    return replace(loaded, weights=own.astype(np.int64))


def sample_shard(work: Work, shard: str, max_symbols: int, seed: int) -> Shard:
    """Return a random sample of a shard's sequences, of about `max_symbols` symbols.

    If the shard is larger, sequences longer than a tenth of that are first cut into pieces. Weights
    are ignored and dropped.
    """
    loaded = work.load(Shard, shard)
    return Shard.of(heldout.subsample(loaded.corpus, max_symbols, seed), loaded.alphabet)


def draw_copies(work: Work, shard: str, share: float, piece: int, seed: int) -> Shard:
    """Expand a weighted shard into an unweighted one, by repeating each sequence by its weight.

    If `share` is below 1, sequences are first cut into pieces of at most `piece` symbols, and each
    is repeated `share` times its weight, rounded at random. At least one is kept.
    """
    loaded = work.load(Shard, shard)
    corpus, copies = loaded.corpus, loaded.weights
    assert copies is not None
    if share < 1:
        expected = np.repeat(copies, np.maximum(-(-corpus.lengths // piece), 1)) * share
        corpus = heldout.cut(corpus, piece)
        copies = (expected + np.random.default_rng(seed).random(len(expected))).astype(np.int64)
        copies[expected.argmax()] += not copies.any()
    sizes = np.repeat(corpus.lengths + 1, copies)
    shifts = np.repeat(corpus.bounds[1:], copies) - np.cumsum(sizes)
    positions = np.arange(1, sizes.sum() + 1) + np.repeat(shifts, sizes)
    return Shard.of(Corpus(corpus.text[np.append(0, positions)], corpus.symbols), loaded.alphabet)


def split_corpus(work: Work, sample: str, held: bool, seed: int, fold: int, hide: bool) -> Shard:
    """Split the corpus `sample`, and return the held-out side if `held`, or else the side to fit.

    `seed` and `fold` choose the split. Sequences that are too few or too long are first cut into
    pieces. With `hide`, held-out symbols that the other side lacks become one unseen symbol, as in
    new data.
    """
    sides = heldout.split(load_corpus(work, sample), seed, fold)
    side = sides[1] if held else sides[0]
    alphabet = load_catalogue(work, sample).alphabet
    if held and hide:
        known = np.bincount(sides[0].text, minlength=len(alphabet) + 1) > 0
        text = np.where(known[side.text], side.text, len(alphabet) + 1)
        side = Corpus(text, len(alphabet) + 1)
        alphabet = [*alphabet, max(alphabet, default="") + "?"]
    return Shard.of(side, alphabet)


def load_catalogue(work: Work, name: str) -> Catalogue:
    """Load the stored catalogue `name` (a corpus's shard list and alphabet), cached per process."""
    catalogue: Catalogue = work.cached(Checkpoints.load, Catalogue, name)
    return catalogue


def load_shard(work: Work, catalogue: str, number: int) -> Corpus:
    """Return shard `number` of a corpus, with the catalogue's symbol numbers and no weights."""
    loaded = load_catalogue(work, catalogue)
    shard = loaded.shards[number]
    return Corpus(loaded.codes_of(shard)[work.load(Shard, shard.name).text], len(loaded.alphabet))


def load_corpus(work: Work, catalogue: str) -> Corpus:
    """Return all shards as one corpus in memory: for samples, and for a tagger's examples.

    Any weights are dropped, so each sequence counts once.
    """
    parts = [
        load_shard(work, catalogue, i) for i in range(len(load_catalogue(work, catalogue).shards))
    ]
    texts = (part.text[1:] for part in parts[1:])
    return Corpus(np.concatenate([parts[0].text, *texts]), parts[0].symbols)
