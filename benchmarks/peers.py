"""The Hankel matrix as one would build it without hankelspan."""

from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from hankelspan.formats.reader import read_records
from hankelspan.options.reading import Reading
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.shards import Shard, encode_shards


def read(path: Path, format: str) -> Corpus:
    return Shard.join(list(encode_shards(read_records(path, path.name, Reading(format))))).corpus


def numpy_hankel(corpus: Corpus, max_length: int) -> csr_array:
    """Substring counts by `np.unique`, a length at a time."""
    places = np.arange(1, len(corpus.text))
    numbers, total = np.zeros(len(places), np.int64), 1
    levels = [np.zeros(len(corpus.text) + 1, np.int32)]
    firsts, counts = [places[:1]], [np.array([len(places)], np.int32)]
    for length in range(max_length):
        symbols = corpus.text[places + length]
        places, keys = places[symbols > 0], (numbers * (corpus.symbols + 1) + symbols)[symbols > 0]
        _, first, numbers, count = np.unique(keys, True, True, True)
        levels.append(np.zeros_like(levels[0]))
        levels[-1][places] = total + numbers
        total += len(first)
        firsts.append(places[first])
        counts.append(count.astype(np.int32))
    splits = [(length, cut) for length in range(max_length + 1) for cut in range(length + 1)]
    rows = np.concatenate([levels[cut][firsts[length]] for length, cut in splits])
    columns = np.concatenate([levels[length - cut][firsts[length] + cut] for length, cut in splits])
    values = np.concatenate([counts[length] for length, _ in splits])
    return csr_array((values, (rows, columns)), (total, total))
