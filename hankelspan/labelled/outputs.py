"""A transducer's outputs, as dictionaries and tables write them."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from hankelspan.errors import message_of, option
from hankelspan.formats.records import Record, excerpt
from hankelspan.formats.tables.cells import is_list, items_of
from hankelspan.labelled.labels import Example, LabelParser

_ENCLOSED = re.compile(r"/([^/]*)/|\[([^\[\]'\",]+)\]")
_VARIANTS = re.compile(rf"(?:(?:{_ENCLOSED.pattern})\s*+[,;~]?\s*+)++")


@dataclass(frozen=True)
class Outputs(LabelParser):
    """Each variant of an output is an example. `format` is "chars" or "tokens", if it was named."""

    noun: ClassVar[str] = "output"
    dictionary: ClassVar[bool] = True
    format: str | None = None

    def recognises(self, cell: str) -> bool:
        symbols = cell if self.format == "chars" else cell.split()
        return bool(_VARIANTS.fullmatch(cell)) or self.known.issuperset(symbols or [""])

    def fits(self, column: Sequence[str]) -> bool:
        return True

    def _parsed(self, records: list[Record]) -> Iterator[Example]:
        """Transcriptions between slashes are cut into sounds, unless they are cut already."""
        variants = [_variants(record.label) for record in records]
        pieces = [text.split() for found in variants[:1000] for text in found]
        sounds = sum(len(_sounds(piece)) for own in pieces for piece in own)
        spaced = 2 * sum(len(own) > 1 for own in pieces) > len(pieces) and sounds < 1.5 * sum(
            map(len, pieces)
        )
        cut: Callable[[str], list[str]] = list if self.format == "chars" else str.split
        outputs = [
            list(map(cut if self.format or spaced else _sounds, found)) or [_output(record, cut)]
            for record, found in zip(records, variants, strict=True)
        ]
        if not (self.format or self.verbatim or self.known):
            _refuse_uncut(records, [own[0] for own in outputs])
        for record, own in zip(records, outputs, strict=True):
            self._check(record._replace(label=own[0]))
            yield from (Example(record.symbols, output) for output in own)


def _refuse_uncut(records: list[Record], outputs: list[list[str]]) -> None:
    texts = [
        (r, output) for r, output in zip(records, outputs, strict=True) if isinstance(r.label, str)
    ]
    whole = {output[0] for _, output in texts} if all(len(o) == 1 for _, o in texts) else set()
    if len(whole) > max(len(texts) / 2, 5) and max(map(len, whole)) > 1:
        raise texts[0][0].error(
            f"each output, such as {excerpt(texts[0][0].label)}, would be one symbol. Give "
            f"{option('output_format', 'chars')} for its characters, or "
            f"{option('output_format', 'tokens')} to keep it whole."
        )
    parted = [record for record, output in texts if "~" in output[1:-1]]
    if 0 < len(parted) <= len(texts) / 10:
        raise parted[0].error(
            "a ~ seems to part two variants. Give each a row of its own; or, if ~ is a symbol, "
            f"give {option('output_format', 'tokens')}."
        )


def _variants(label: Any) -> list[str]:
    if not (isinstance(label, str) and _VARIANTS.fullmatch(label)):
        return []
    return [text for found in _ENCLOSED.findall(label) if (text := "".join(found).strip())]


def _output(record: Record, cut: Callable[[str], list[str]]) -> list[str]:
    if isinstance(record.label, list):
        return record.label
    text = unicodedata.normalize("NFC", record.label)
    try:
        listed = is_list(text) and (text[1] in "'\"]" or re.match(r"\[\s*-?\d+,", text))
        return items_of(text) if listed else cut(text)
    except ValueError as error:
        raise record.error(f"{excerpt(text)} {message_of(error)}.") from None


def _sounds(text: str) -> list[str]:
    """Letters with their diacritics and length marks. A tie bar joins two, and a stress mark
    stands alone."""
    sounds: list[str] = []
    for c in text:
        modifies = unicodedata.category(c) in ("Mn", "Lm", "Sk") and c not in "\u02c8\u02cc"
        if sounds and sounds[-1] != " " and (modifies or sounds[-1][-1] in "\u0361\u035c"):
            sounds[-1] += c
        else:
            sounds.append(c)
    return [sound for sound in sounds if not sound.isspace()]
