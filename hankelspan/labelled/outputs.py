"""Parse a transducer's outputs, as dictionaries and tables write them."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.records import Line, Record, excerpt
from hankelspan.formats.tables.cells import is_list, items_of
from hankelspan.labelled.dictionaries import DictionaryStyle
from hankelspan.labelled.labels import Example, LabelParser
from hankelspan.options.training import TrainOptions
from hankelspan.sequences.shards import sorted_alphabet

_ENCLOSED = re.compile(r"/([^/]*)/|\[([^\[\]'\",]+)\]")
_VARIANTS = re.compile(rf"(?:(?:{_ENCLOSED.pattern})\s*+[,;~]?\s*+)++")


@dataclass(frozen=True)
class Outputs(LabelParser):
    """Makes an example of each variant of an output. `format` is "chars" or "tokens", if named."""

    noun: ClassVar[str] = "output"
    dictionary: ClassVar[bool] = True
    format: str | None = None

    @classmethod
    def for_training(cls, options: TrainOptions, known: frozenset[str], verbatim: bool) -> Self:
        """Return a parser that splits target sequences into symbols by `options.output_format`."""
        return cls(known, verbatim, options.output_format)

    def training_labels(self, examples: list[Example], name: str) -> list[str]:
        """Return the sorted symbols of the examples' outputs."""
        return sorted_alphabet(symbol for example in examples for symbol in example.label)

    def recognises(self, cell: str) -> bool:
        """Return whether the cell is a transcription such as `/a/`, or has only known symbols."""
        symbols = cell if self.format == "chars" else cell.split()
        return bool(_VARIANTS.fullmatch(cell)) or self.known.issuperset(symbols or [""])

    def fits(self, column: Sequence[str]) -> bool:
        """Return True, since any column could hold outputs."""
        return True

    def rewriter(self, opening: list[Line], required: bool) -> Callable[[str], str] | None:
        """Return a function that converts a pronouncing dictionary's line to an input-output row.

        Returns None if the file's first lines, the `opening`, are not those of such a dictionary.
        `required` says that the job must have outputs.
        """
        style = DictionaryStyle.of(opening, self, required)
        return style.rewrite if style else None

    def _parse(self, records: list[Record]) -> Iterator[Example]:
        """Yield an example for each variant of each record's output, split into symbols.

        Transcriptions between slashes or brackets are split into phones, unless spaces already
        separate those or `format` is named.
        """
        variants = [_variants(record.label) for record in records]
        sample = [text.split() for texts in variants[:1000] for text in texts]
        tokens = [token for row in sample for token in row]
        phones = sum(len(_phones(token)) for token in tokens)
        spaced = 2 * sum(len(row) > 1 for row in sample) > len(sample) and phones < 1.5 * len(
            tokens
        )
        split: Callable[[str], list[str]] = list if self.format == "chars" else str.split
        outputs = [
            list(map(split if self.format or spaced else _phones, texts))
            or [_output(record, split)]
            for record, texts in zip(records, variants, strict=True)
        ]
        if not (self.format or self.verbatim or self.known):
            _refuse_unsplit(records, [alternatives[0] for alternatives in outputs])
        for record, alternatives in zip(records, outputs, strict=True):
            self._check(record._replace(label=alternatives[0]))
            yield from (Example(record.symbols, output) for output in alternatives)


def _refuse_unsplit(records: list[Record], outputs: list[list[str]]) -> None:
    """Raise an `InputError` if the records' target sequences seem to be wrongly split.

    They do if each is one symbol and most are distinct, or if a few join two variants by `~`.
    `outputs` has each record's output, split into symbols.
    """
    pairs = zip(records, outputs, strict=True)
    texts = [(record, output) for record, output in pairs if isinstance(record.label, str)]
    whole = {output[0] for _, output in texts} if all(len(o) == 1 for _, o in texts) else set()
    if len(whole) > max(len(texts) / 2, 5) and max(map(len, whole)) > 1:
        raise texts[0][0].error(
            f"each output, such as {excerpt(texts[0][0].label)}, would be one symbol. Give "
            f"{option('output_format', 'chars')} for its characters, or "
            f"{option('output_format', 'tokens')} to keep it whole."
        )
    with_tilde = [record for record, output in texts if "~" in output[1:-1]]
    if 0 < len(with_tilde) <= len(texts) / 10:
        raise with_tilde[0].error(
            "a ~ seems to separate two variants. Give each a row of its own; or, if ~ is a symbol, "
            f"give {option('output_format', 'tokens')}."
        )


def _variants(label: Any) -> list[str]:
    """Return the transcriptions in a label such as `/a/, /b/`, or [] for any other label."""
    if not (isinstance(label, str) and _VARIANTS.fullmatch(label)):
        return []
    enclosed = _ENCLOSED.findall(unicodedata.normalize("NFC", label))
    return [text for groups in enclosed if (text := "".join(groups).strip())]


def _output(record: Record, split: Callable[[str], list[str]]) -> list[str]:
    """Return a record's label, which is its output sequence, as a list of symbols.

    A list is returned as it is, text like `['a', 'b']` is parsed, and other text goes to `split`.
    """
    if isinstance(record.label, list):
        return record.label
    text = unicodedata.normalize("NFC", record.label)
    try:
        listed = is_list(text) and (text[1] in "'\"]" or re.match(r"\[\s*-?\d+,", text))
        return items_of(text) if listed else split(text)
    except InputError as error:
        raise record.error(message_of(error)) from None


def _phones(text: str) -> list[str]:
    """Split IPA into letters with their diacritics and length marks.

    A tie bar joins two letters, and a stress mark stands alone.
    """
    phones: list[str] = []
    for c in text:
        modifies = unicodedata.category(c) in ("Mn", "Lm", "Sk") and c not in "\u02c8\u02cc"
        if phones and phones[-1] != " " and (modifies or phones[-1][-1] in "\u0361\u035c"):
            phones[-1] += c
        else:
            phones.append(c)
    return [phone for phone in phones if not phone.isspace()]
