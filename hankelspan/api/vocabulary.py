"""What a caller says of the vocabulary, as an option."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, TypeAlias

from hankelspan.errors import InputError, option
from hankelspan.formats.inputs import Input, is_path
from hankelspan.formats.records import as_symbols
from hankelspan.options.checks import require_whole
from hankelspan.options.learning import Vocabulary
from hankelspan.options.reading import Reading

Words: TypeAlias = "int | str | PathLike[str] | Iterable[Any] | None"


def vocabulary_of(min_count: int | None, words: Words, encoding: str) -> Vocabulary | None:
    """`words` is a number of symbols, a list of them, or a file of them between white space."""
    if min_count is None and words is None:
        return None
    least = 0 if min_count is None else require_whole("min_count", min_count, 1)
    if not (isinstance(words, Iterable) or is_path(words)):
        return Vocabulary(least, None if words is None else require_whole("vocabulary", words, 1))
    if isinstance(words, str) or is_path(words):
        records = Input.of(words, Reading("tokens", encoding, verbatim=True)).records()
        words = [symbol for record in records for symbol in record.symbols]
    if not (symbols := sorted(set(as_symbols(list(words))))):  # type: ignore[arg-type]
        raise InputError(f"{option('vocabulary')} lists no symbol.")
    return Vocabulary(least, None, symbols)
