"""Spell any symbol as one word of a file whose fields are separated by white space.

A character that cannot stand there becomes `<U+XXXX>`, with its code point. So does the first
character of a name that the format keeps for itself, and the `<` of a symbol's own `<U+`. The empty
symbol is `<U+>`. All other symbols stay as they are.
"""

import re
from collections.abc import Container

_UNSAFE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff\ud800-\udfff]|<(?=U\+)")
_ESCAPE = re.compile(r"<U\+((?:10|[0-9A-F])?[0-9A-F]{4})?>")


def escape(symbol: str, reserved: Container[str]) -> str:
    """Spell a symbol as one word for a text format, escaping unsafe characters as code points.

    A symbol in `reserved` has only its first character escaped, so those names must have no unsafe
    characters.
    """
    if symbol in reserved:
        return _code_point(symbol[0]) + symbol[1:]
    return _UNSAFE.sub(lambda match: _code_point(match[0]), symbol) or "<U+>"


def unescape(word: str) -> str:
    """Undo `escape`: replace each `<U+XXXX>` in `word` by its character, and `<U+>` by nothing."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else "", word)


def _code_point(character: str) -> str:
    """Return a character's escape, `<U+XXXX>` with its code point in hexadecimal."""
    return f"<U+{ord(character):04X}>"
