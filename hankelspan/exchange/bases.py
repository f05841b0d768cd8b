"""Read a user's own prefixes and suffixes: a file of `basis --output`, or Python values."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.files import lines_of, open_decompressed
from hankelspan.formats.inputs import is_path
from hankelspan.formats.records import as_symbols, excerpt
from hankelspan.paths import as_path

SIDES = "prefixes", "suffixes"


def read_basis(given: Any) -> dict[str, list[list[str]]]:
    """Return a user's basis as {"prefixes": …, "suffixes": …}, each string a list of symbols.

    `given` is the path of a JSON file, a `Basis`, a mapping with those keys, or a pair of lists. A
    prefix or suffix given as a `str` is split into characters.
    """
    name = option("basis")
    if isinstance(given, str) or is_path(given):
        name, given = str(given), _read_json(given)
    elif hasattr(given, "prefixes"):
        given = {side: getattr(given, side, None) for side in SIDES}
    elif isinstance(given, tuple | list) and len(given) == 2:
        given = dict(zip(SIDES, given, strict=True))
    if not (isinstance(given, Mapping) and all(side in given for side in SIDES)):
        raise InputError(
            f'{name} must hold "prefixes" and "suffixes", as `hankelspan basis --output` writes.'
        )
    return {side: _strings(given[side], f"{name}: the {side}") for side in SIDES}


def _read_json(path: Any) -> Any:
    """Return the content of a JSON file, which may be compressed or have a byte order mark."""
    name = str(path)
    with open_decompressed(as_path(path), name) as stream:
        text = "\n".join(line for _, line in lines_of(stream, name, "utf-8"))
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not the JSON of a basis: {error}.") from None


def _strings(side: Any, name: str) -> list[list[str]]:
    """Check a basis's prefixes or suffixes, and return each as a list of symbols.

    `name` is what an `InputError` calls them, if they are malformed or there are none.
    """
    if isinstance(side, str | bytes | Mapping) or not isinstance(side, Iterable):
        raise InputError(f"{name} must be a list of strings, not {excerpt(side)}.")
    try:
        strings = [list(as_symbols(string)) for string in side]
    except InputError as error:
        raise InputError(f"{name} are malformed: {message_of(error)}") from None
    if not strings:
        raise InputError(f"{name} are an empty list.")
    return strings
