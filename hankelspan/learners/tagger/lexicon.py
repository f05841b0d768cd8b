"""Number the (input, tag) pairs that training has seen, and give unseen inputs a class."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus, join_pair, split_pair

_CLASS_MEMBERS = 8


def _shapes(symbol: str) -> list[str]:
    """The classes that a symbol could belong to, narrowest first."""
    first = symbol[:1]
    shape = "0" if first.isdigit() else "A" if first.isupper() else "a" if first.isalpha() else "."
    return [shape + symbol[-3:].lower(), shape + symbol[-2:].lower(), shape, ""]


@dataclass(frozen=True)
class TaggedCorpus:
    """Inputs, and the gold pair at each place, both laid out like `Corpus.text`."""

    inputs: Array
    pairs: Array

    @cached_property
    def bounds(self) -> Array:
        return np.flatnonzero(self.inputs == 0)


@dataclass(frozen=True)
class Lexicon:
    """Input 0 is the boundary; `inputs` follow, and then the `classes` of unseen ones.

    Input x has the pairs `first[x]` to `first[x + 1]` - 1, most frequent first. Pair 0 is the
    boundary, and any other has the tag `tags[tag_of[pair] - 1]`.
    """

    inputs: list[str]
    classes: list[str]
    tags: list[str]
    first: Array
    tag_of: Array

    @property
    def pairs(self) -> int:
        return len(self.tag_of)

    def pair_names(self) -> list[str]:
        """The boundary is "", and a class's input is written in angle brackets."""
        names = ["", *self.inputs, *(f"⟨unseen {name}⟩" for name in self.classes)]
        owners = np.repeat(np.arange(len(names)), np.diff(self.first))
        pairs = zip(owners[1:], self.tag_of[1:], strict=True)
        return ["", *(join_pair(names[owner], self.tags[tag - 1]) for owner, tag in pairs)]

    @property
    def of_words(self) -> bool:
        return 2 * sum(len(symbol) > 1 for symbol in self.inputs) > len(self.inputs)

    def knows(self, symbol: str) -> bool:
        return symbol in self._numbers

    def numbers(self, symbols: Sequence[str]) -> Array:
        """0, and then each symbol's input: itself, itself in another case, or its class."""
        return np.array([0, *map(self._number, symbols)], np.int32)

    def _number(self, symbol: str) -> int:
        if number := self._numbers.get(symbol) or self._lowered.get(symbol.lower()):
            return number
        return next(self._classes[name] for name in _shapes(symbol) if name in self._classes)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {symbol: number for number, symbol in enumerate(self.inputs, 1)}

    @cached_property
    def _lowered(self) -> dict[str, int]:
        """Of the inputs that differ only in case, the one in lower case wins."""
        return {symbol.lower(): number for symbol, number in self._numbers.items()} | self._numbers

    @cached_property
    def _classes(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes, len(self.inputs) + 1)}


def build_lexicon(
    corpus: Corpus, alphabet: Sequence[str], classes: bool
) -> tuple[Lexicon, TaggedCorpus]:
    """From a corpus of pairs. With `classes`, inputs seen once stand in for the unseen: the
    sequences that hold them are repeated, with each of them replaced by its class."""
    counts = np.bincount(corpus.text, minlength=len(alphabet) + 1)
    seen = {
        code: split_pair(alphabet[code - 1]) for code in (np.flatnonzero(counts[1:]) + 1).tolist()
    }
    frequency: Counter[str] = Counter()
    for code, (symbol, _) in seen.items():
        frequency[symbol] += counts[code]
    rare = {code: pair for code, pair in seen.items() if frequency[pair[0]] == 1}
    inputs, tags = sorted(frequency), sorted({tag for _, tag in seen.values()})
    class_of = _classify([symbol for symbol, _ in rare.values()]) if classes else {}
    names = sorted({"", *class_of.values()})
    input_number = {symbol: number for number, symbol in enumerate(inputs, 1)}
    class_number = {name: number for number, name in enumerate(names, len(inputs) + 1)}
    tag_number = {tag: number for number, tag in enumerate(tags, 1)}
    own, standing_in = np.zeros((2, len(alphabet) + 1), np.int64)  # input << 32 | tag
    for code, (symbol, tag) in seen.items():
        own[code] = standing_in[code] = input_number[symbol] << 32 | tag_number[tag]
        if symbol in class_of:
            standing_in[code] = class_number[class_of[symbol]] << 32 | tag_number[tag]
    holds_rare = np.add.reduceat((own != standing_in)[corpus.text[1:]], corpus.bounds[:-1]) > 0
    keys = np.append(own[corpus.text], standing_in[corpus.select(holds_rare).text[1:]])
    usual = np.bincount(own[list(rare or seen)] & 0xFFFFFFFF, counts[list(rare or seen)]).argmax()
    distinct, which, weight = np.unique(
        np.append(keys, class_number[""] << 32 | usual), return_inverse=True, return_counts=True
    )
    order = np.lexsort((-weight, distinct >> 32))
    first = np.searchsorted(distinct >> 32, np.arange(len(inputs) + len(names) + 2))
    tag_of = (distinct[order] & 0xFFFFFFFF).astype(np.int32)
    examples = TaggedCorpus(
        (keys >> 32).astype(np.int32), np.argsort(order)[which[:-1]].astype(np.int32)
    )
    return Lexicon(inputs, names, tags, first, tag_of), examples


def _classify(symbols: list[str]) -> dict[str, str]:
    sizes = Counter(name for symbol in symbols for name in set(_shapes(symbol)))
    return {
        symbol: next(name for name in _shapes(symbol) if not name or sizes[name] >= _CLASS_MEMBERS)
        for symbol in symbols
    }
