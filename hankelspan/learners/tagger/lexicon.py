"""Number the (input, tag) pairs seen in training, and map unseen inputs to word-shape classes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hankelspan.compiled import Array
from hankelspan.sequences.corpus import Corpus, join_pair, split_pair

_MIN_CLASS_SIZE = 8
_TAG_BITS = 0xFFFFFFFF  # a pair's key is input << 32 | tag


@dataclass(frozen=True)
class TaggedCorpus:
    """Training examples: each position's input and gold pair, laid out like `Corpus.text`."""

    inputs: Array
    pairs: Array

    @cached_property
    def bounds(self) -> Array:
        """The positions of the boundaries around the sequences."""
        return np.flatnonzero(self.inputs == 0)


@dataclass(frozen=True)
class Lexicon:
    """The inputs that a tagger knows, and the tags that each can take.

    Input 0 is the boundary; `inputs` follow, and then the `classes` of unseen ones. Input x has the
    pairs `first[x]` to `first[x + 1]` - 1, most frequent first. Pair 0 is the boundary, and any
    other has the tag `tags[tag_of[pair] - 1]`.
    """

    inputs: list[str]
    classes: list[str]
    tags: list[str]
    first: Array
    tag_of: Array

    @property
    def pairs(self) -> int:
        """The number of (input symbol, tag) pairs allowed, counting one for the boundary."""
        return len(self.tag_of)

    def pair_names(self) -> list[str]:
        """Return the name of each (input, tag) pair, in order.

        The boundary is "", and a class of unseen inputs is written in angle brackets.
        """
        names = ["", *self.inputs, *(f"⟨unseen {name}⟩" for name in self.classes)]
        input_of = np.repeat(np.arange(len(names)), np.diff(self.first))
        pairs = zip(input_of[1:], self.tag_of[1:], strict=True)
        return ["", *(join_pair(names[x], self.tags[tag - 1]) for x, tag in pairs)]

    @property
    def has_word_inputs(self) -> bool:
        """Whether most inputs are longer than one character."""
        return 2 * sum(len(symbol) > 1 for symbol in self.inputs) > len(self.inputs)

    def knows(self, symbol: str) -> bool:
        """Return whether training saw exactly this input."""
        return symbol in self._numbers

    def numbers(self, symbols: Sequence[str]) -> Array:
        """Return an array that maps the codes of a corpus over `symbols` to input numbers.

        Entry 0 is the boundary, and entry i is the number of `symbols[i - 1]`. An unseen symbol
        gets that of a known input which differs only in case, or else that of a word-shape class.
        """
        return np.array([0, *map(self._number, symbols)], np.int32)

    def _number(self, symbol: str) -> int:
        """Return the integer id under which the tagger knows an input symbol.

        An unseen symbol gets the id of a known input which differs only in case, or else that of
        its narrowest word-shape class among `classes`.
        """
        if number := self._numbers.get(symbol) or self._lowercase_numbers.get(symbol.lower()):
            return number
        classes = self._class_numbers
        return next(classes[name] for name in _shape_classes(symbol) if name in classes)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """A mapping from each input symbol seen in training to its integer id, counted from 1."""
        return {symbol: number for number, symbol in enumerate(self.inputs, 1)}

    @cached_property
    def _lowercase_numbers(self) -> dict[str, int]:
        """A mapping from each known input symbol, and from its lowercase form, to its integer id.

        If the lowercase form is itself a known input, it keeps its own id.
        """
        return {symbol.lower(): number for symbol, number in self._numbers.items()} | self._numbers

    @cached_property
    def _class_numbers(self) -> dict[str, int]:
        """The input number of each word-shape class, which stands in for unseen inputs."""
        return {name: number for number, name in enumerate(self.classes, len(self.inputs) + 1)}


def build_lexicon(
    corpus: Corpus, alphabet: Sequence[str], classes: bool
) -> tuple[Lexicon, TaggedCorpus]:
    """Build the lexicon of a tagged corpus, and return it with the examples in its numbering.

    Each symbol of `alphabet` is an input joined with its tag. Inputs seen once stand in for unseen
    ones. The catch-all class "" can always take their most frequent tag. With `classes`, each
    sequence that holds such inputs is also added a second time, with them replaced by their
    word-shape classes.
    """
    counts = np.bincount(corpus.text, minlength=len(alphabet) + 1)
    codes = (np.flatnonzero(counts[1:]) + 1).tolist()
    seen = {code: split_pair(alphabet[code - 1]) for code in codes}
    frequency: Counter[str] = Counter()
    for code, (symbol, _) in seen.items():
        frequency[symbol] += counts[code]
    rare = {code: symbol for code, (symbol, _) in seen.items() if frequency[symbol] == 1}
    class_of = _assign_classes(list(rare.values())) if classes else {}

    inputs = sorted(frequency)
    class_names = sorted({"", *class_of.values()})
    tags = sorted({tag for _, tag in seen.values()})
    input_number = {symbol: number for number, symbol in enumerate(inputs, 1)}
    class_number = {name: number for number, name in enumerate(class_names, len(inputs) + 1)}
    tag_number = {tag: number for number, tag in enumerate(tags, 1)}

    key_of, class_key_of = np.zeros((2, len(alphabet) + 1), np.int64)
    for code, (symbol, tag) in seen.items():
        key_of[code] = class_key_of[code] = input_number[symbol] << 32 | tag_number[tag]
        if symbol in class_of:
            class_key_of[code] = class_number[class_of[symbol]] << 32 | tag_number[tag]
    has_rare = np.add.reduceat((key_of != class_key_of)[corpus.text[1:]], corpus.bounds[:-1]) > 0
    keys = np.append(key_of[corpus.text], class_key_of[corpus.select(has_rare).text[1:]])

    voters = list(rare or seen)
    default_tag = np.bincount(key_of[voters] & _TAG_BITS, counts[voters]).argmax()
    distinct, inverse, pair_counts = np.unique(
        np.append(keys, class_number[""] << 32 | default_tag),
        return_inverse=True,
        return_counts=True,
    )
    order = np.lexsort((-pair_counts, distinct >> 32))
    first = np.searchsorted(distinct >> 32, np.arange(len(inputs) + len(class_names) + 2))
    tag_of = (distinct[order] & _TAG_BITS).astype(np.int32)
    pairs = np.argsort(order)[inverse[:-1]].astype(np.int32)
    examples = TaggedCorpus((keys >> 32).astype(np.int32), pairs)
    return Lexicon(inputs, class_names, tags, first, tag_of), examples


def _shape_classes(symbol: str) -> list[str]:
    """Return the classes that a symbol could belong to, narrowest first.

    The shape is the kind of its first character. The classes are the shape with the last three
    characters, with the last two, the shape alone, and the catch-all "".
    """
    first = symbol[:1]
    if first.isdigit():
        shape = "0"
    elif first.isupper():
        shape = "A"
    elif first.isalpha():
        shape = "a"
    else:
        shape = "."
    return [shape + symbol[-3:].lower(), shape + symbol[-2:].lower(), shape, ""]


def _assign_classes(symbols: list[str]) -> dict[str, str]:
    """Map each symbol to its narrowest word-shape class that enough of `symbols` share."""
    sizes = Counter(name for symbol in symbols for name in set(_shape_classes(symbol)))
    return {
        symbol: next((n for n in _shape_classes(symbol) if sizes[n] >= _MIN_CLASS_SIZE), "")
        for symbol in symbols
    }
