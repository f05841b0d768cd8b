"""The tasks that take a corpus or a basis over from a store of format 1."""

from dataclasses import replace
from typing import Any

import numpy as np

from hankelspan.formats.shards import Shard, codes_in, numbering, sorted_alphabet
from hankelspan.hankel.counting.strings import Strings
from hankelspan.options.reading import Reading
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus
from hankelspan.sequences.splitter import draw
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.legacy import format1
from hankelspan.storage.sources import Source
from hankelspan.tasks import reading
from hankelspan.tasks.reading import Pieces
from hankelspan.tasks.selection import Selected, Size
from hankelspan.tasks.work import Work


def adopt_part(work: Work, part: str, sources: list[Source], how: Reading) -> Pieces:
    """If it was never read, or is gone, its files are. They are cut as the part would be, since
    the pieces of an earlier attempt may still stand."""
    if not format1.sound(work.checkpoints, part):
        shard = reading.read_whole(work, sources, how)
        return Pieces(_publish(work, shard.text, shard.alphabet))
    form, arrays = format1.load(work.checkpoints, part)
    alphabet = sorted_alphabet(form["alphabet"])
    codes = codes_in(numbering(alphabet), form["alphabet"]).astype(arrays["text"].dtype)
    return Pieces(_publish(work, codes[arrays["text"]], alphabet))


def adopt_view(work: Work, view: dict[str, Any]) -> Pieces:
    """The corpus that a basis was found in, without its marks."""
    alphabet = format1.facts(work.checkpoints, view["catalogue"])["alphabet"]
    return Pieces(_publish(work, _corpus(work.checkpoints, view).text, alphabet))


def adopt_basis(work: Work, basis: str, view: dict[str, Any]) -> Selected:
    return load_basis(work.checkpoints, basis, view)


def load_basis(checkpoints: Checkpoints, name: str, view: dict[str, Any]) -> Selected:
    """A string was stored as its start and length in the corpus, and its code."""
    (form, arrays), corpus = format1.load(checkpoints, name), _corpus(checkpoints, view)
    corpus = corpus.marked() if view["marked"] else corpus

    def side(table: np.ndarray) -> Strings:
        code = table[:, 2:].copy().view("<u8")[:, 0].copy()
        start, length = table[:, 0].astype(np.int64), table[:, 1].copy()
        return Strings(corpus.symbols, code, length, start, corpus.text).compacted()

    found = Selected.of(Size(**form["size"]), side(arrays["prefixes"]), side(arrays["suffixes"]))
    return replace(found, **{key: form[key] for key in ("rank", "block_rank", "evidence")})


def _corpus(checkpoints: Checkpoints, view: dict[str, Any]) -> Corpus:
    """A view was a side of the held-out split, or all, cut down to at most so many symbols."""
    catalogue = format1.facts(checkpoints, view["catalogue"])
    numbers, texts = numbering(catalogue["alphabet"]), [np.zeros(1, np.int32)]
    for form, arrays in (format1.load(checkpoints, name) for name in catalogue["parts"]):
        texts.append(codes_in(numbers, form["alphabet"])[arrays["text"][1:]])
    corpus = Corpus(np.concatenate(texts), len(numbers))
    if view["side"] != "all":
        corpus = heldout.divisible(corpus)  # format 1 drew single sequences, and no groups
        held = draw(corpus.lengths + 1, heldout.quota(corpus), view["seed"])
        corpus = corpus.select(held == (view["side"] == "held"))
    return heldout.at_most(corpus, view["most"], view["seed"]) if view["most"] else corpus


def _publish(work: Work, text: np.ndarray, alphabet: list[str]) -> list[str]:
    """In shards, cut where sequences end."""
    bounds = np.flatnonzero(text == 0)
    marks = np.searchsorted(bounds, np.arange(0, len(text) - 1, reading.SHARD))
    edges = np.unique(np.append(bounds[marks], bounds[-1]))
    texts = (text[edges[i] : edges[i + 1] + 1] for i in range(len(edges) - 1))
    return work.publish_pieces(Shard.of(Corpus(own, len(alphabet)), alphabet) for own in texts)
