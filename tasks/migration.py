"""The tasks that take a corpus or a basis over from a store of format 1."""

from dataclasses import replace
from typing import Any

import numpy as np

from hankelspan.hankel.counting.strings import Strings
from hankelspan.options.reading import Reading
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus, numbering
from hankelspan.sequences.shards import Shard, codes_in, sorted_alphabet
from hankelspan.sequences.splitter import draw
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.legacy import format1
from hankelspan.storage.sources import Source
from hankelspan.tasks import reading
from hankelspan.tasks.reading import Pieces
from hankelspan.tasks.selection import SelectedBasis, Size
from hankelspan.tasks.work import Work


def adopt_part(work: Work, part: str, sources: list[Source], options: Reading) -> Pieces:
    """Convert `part`, a corpus checkpoint in store format 1, to shards, and return their names.

    If the checkpoint is missing or damaged, the files `sources` are read instead. They are cut into
    the same shards as the part would be, since an earlier attempt may have stored some.
    """
    if not format1.is_intact(work.checkpoints, part):
        shard = reading.read_whole(work, sources, options)
        return Pieces(_publish_shards(work, shard.text, shard.alphabet))
    form, arrays = format1.load(work.checkpoints, part)
    alphabet = sorted_alphabet(form["alphabet"])
    codes = codes_in(numbering(alphabet), form["alphabet"]).astype(arrays["text"].dtype)
    return Pieces(_publish_shards(work, codes[arrays["text"]], alphabet))


def adopt_view(work: Work, view: dict[str, Any]) -> Pieces:
    """Store the format 1 corpus that `view` describes as shards, and return their names.

    It is the corpus that a basis was found in, without boundary marks.
    """
    alphabet = format1.facts(work.checkpoints, view["catalogue"])["alphabet"]
    return Pieces(_publish_shards(work, _load_view(work.checkpoints, view).text, alphabet))


def adopt_basis(work: Work, basis: str, view: dict[str, Any]) -> SelectedBasis:
    """Load the checkpoint `basis` of store format 1, and return it in the present form.

    Format 1 kept the basis's strings as positions in a corpus, which `view` describes.
    """
    return load_basis(work.checkpoints, basis, view)


def load_basis(checkpoints: Checkpoints, name: str, view: dict[str, Any]) -> SelectedBasis:
    """Load the prefixes and suffixes of the basis checkpoint `name`, saved in store format 1.

    That format kept the strings as positions in a corpus, which `view` describes.
    """
    form, arrays = format1.load(checkpoints, name)
    corpus = _load_view(checkpoints, view)
    corpus = corpus.marked() if view["marked"] else corpus

    def side(table: np.ndarray) -> Strings:
        """Decode a basis's prefixes or suffixes from a table with a row for each string.

        A row has the string's start in the corpus, its length, and its 64-bit code.
        """
        code = table[:, 2:].copy().view("<u8")[:, 0].copy()
        start, length = table[:, 0].astype(np.int64), table[:, 1].copy()
        return Strings(corpus.symbols, code, length, start, corpus.text).compacted()

    selected = SelectedBasis.of(
        Size(**form["size"]), side(arrays["prefixes"]), side(arrays["suffixes"])
    )
    return replace(selected, **{key: form[key] for key in ("rank", "block_rank", "evidence")})


def _load_view(checkpoints: Checkpoints, view: dict[str, Any]) -> Corpus:
    """Rebuild a corpus of format 1 from `view`, the JSON description that its manifest has.

    A view is one side of the held-out split, or all of the corpus, perhaps sampled down to `most`
    symbols.
    """
    catalogue = format1.facts(checkpoints, view["catalogue"])
    numbers = numbering(catalogue["alphabet"])
    texts = [np.zeros(1, np.int32)]
    for form, arrays in (format1.load(checkpoints, name) for name in catalogue["parts"]):
        texts.append(codes_in(numbers, form["alphabet"])[arrays["text"][1:]])
    corpus = Corpus(np.concatenate(texts), len(numbers))
    if view["side"] != "all":
        corpus = heldout.make_divisible(corpus)  # format 1 drew single sequences, and no groups
        held = draw(corpus.lengths + 1, heldout.quota(corpus), view["seed"])
        corpus = corpus.select(held == (view["side"] == "held"))
    return heldout.subsample(corpus, view["most"], view["seed"]) if view["most"] else corpus


def _publish_shards(work: Work, text: np.ndarray, alphabet: list[str]) -> list[str]:
    """Store an encoded text as shards, cut where sequences end, and return their names."""
    bounds = np.flatnonzero(text == 0)
    marks = np.searchsorted(bounds, np.arange(0, len(text) - 1, reading.SHARD))
    edges = np.unique(np.append(bounds[marks], bounds[-1]))
    texts = (text[edges[i] : edges[i + 1] + 1] for i in range(len(edges) - 1))
    return work.publish_pieces(Shard.of(Corpus(piece, len(alphabet)), alphabet) for piece in texts)
