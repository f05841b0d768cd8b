"""How rules and trees are written as text, so that no symbol can be taken for their syntax."""

import re
from collections.abc import Iterator
from urllib.parse import quote

import numpy as np

from hankelspan.learners.grammar.rules import Pcfg

_PENN = {"(": "-LRB-", ")": "-RRB-"}
_SPECIAL_IN_TREES = re.compile(r"[()\s]|\\\Z|-(?=LRB|RRB|EMPTY|U\+)")
_CONTROLS = r"\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ufeff"
_CONTROL, _ESCAPED = re.compile(f"[{_CONTROLS}]"), re.compile(f"[{_CONTROLS}%']")


def leaf(symbol: str) -> str:
    """Escape a symbol for a bracketed parse tree, with the Penn Treebank's names for parentheses.

    White space, a trailing backslash, and a hyphen that would begin such a name become -U+XXXX-.
    The empty symbol becomes -EMPTY-.
    """
    escaped = _SPECIAL_IN_TREES.sub(lambda m: _PENN.get(m[0], f"-U+{ord(m[0]):04X}-"), symbol)
    return escaped or "-EMPTY-"


def needs_escapes(alphabet: list[str]) -> bool:
    """Return whether any symbol has both kinds of quote, or a control character other than tab.

    NLTK's grammar notation cannot hold such a symbol.
    """
    return any(("'" in s and '"' in s) or _CONTROL.search(s) for s in alphabet)


def rule_lines(grammar: Pcfg) -> Iterator[str]:
    """Yield each rule in NLTK's notation. If the alphabet needs it, symbols are percent-encoded."""
    symbols = grammar.alphabet
    if needs_escapes(symbols):
        symbols = [_ESCAPED.sub(lambda match: quote(match[0]), symbol) for symbol in symbols]
    quoted = [f'"{symbol}"' if "'" in symbol else f"'{symbol}'" for symbol in symbols]
    for parent, children, probability in grammar.rules:
        words = [grammar.names[child] if child >= 0 else quoted[-child - 1] for child in children]
        number = np.format_float_positional(probability, trim="0")  # NLTK reads no exponent
        yield " ".join([grammar.names[parent], "->", *words, f"[{number}]"])
