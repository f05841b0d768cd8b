"""Read and write probabilistic context-free grammars in NLTK's text format."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from hankelspan.errors import InputError
from hankelspan.formats.files import read_lines
from hankelspan.formats.records import Line, excerpt
from hankelspan.learners.base import Imported, Learner, LearnerFile
from hankelspan.learners.grammar.learner import GrammarLearner
from hankelspan.learners.grammar.notation import needs_escapes, rule_lines
from hankelspan.learners.grammar.rules import Pcfg, Production, productive
from hankelspan.options.reading import PLAIN
from hankelspan.sequences.shards import sorted_alphabet

_NAME = r"[\w/](?:[\w/^<>]|-(?!>))*"
_LEFT_SIDE = re.compile(rf"({_NAME})\s*->")
_START = re.compile(rf"%\s*start\s+({_NAME})")
_TOKEN = re.compile(
    rf"""(?P<name>{_NAME}) | (?P<symbol>"[^"]*"|'[^']*') | (?P<bar>\|) | (?P<comment>\#.*)
    | \[\s*(?P<probability>(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)\s*\]
    | (?P<other>\S.*)""",
    re.VERBOSE,
)
_FORMAT_COMMENT = "# Sequences are read as {}."
_ESCAPES_COMMENT = "# Symbols are percent-encoded."
_TOLERANCE = 0.01  # of the sum of a nonterminal's probabilities, as in NLTK
_ITEMS = 1000  # nonterminals, once rules are cut into pairs; a chart takes up to 1 MB for each
_LONGEST_RULE = 200

_Side = tuple[tuple[str, str], ...]  # each child's kind, "name" or "symbol", and its text


def _write(learner: Learner, format: str | None) -> str:
    """Return the grammar of `learner` in NLTK's text format.

    Comments at the top record `format`, if it is a plain one that splits lines into symbols, and
    whether the symbols are percent-encoded.
    """
    assert isinstance(learner, GrammarLearner)
    comments = [_FORMAT_COMMENT.format(format)] if format in PLAIN else []
    if needs_escapes(learner.grammar.alphabet):
        comments.append(_ESCAPES_COMMENT)
    return "".join(f"{line}\n" for line in (*comments, *rule_lines(learner.grammar)))


def _read(path: Path) -> Imported:
    """Read and check a grammar file; return its learner, alphabet and any format that it records.

    The start is the first rule's left side, unless `%start` names another.
    """
    lines = list(_logical_lines(path))
    comments = {line for _, line in lines if line.startswith("#")}
    rules = defaultdict[str, dict[_Side, float]](lambda: defaultdict(float))
    first_lines: dict[str, int] = {}  # where each nonterminal is first named
    start = None
    for number, line in lines:
        if directive := _START.fullmatch(line):
            start = directive[1]
            first_lines.setdefault(start, number)
        elif not line.startswith("#"):
            where = f"{path}, line {number}"
            if not (left := _LEFT_SIDE.match(line)):
                raise InputError(f"{where}: {excerpt(line)} is no rule, as S -> 'a' S [0.5] is.")
            first_lines.setdefault(left[1], number)
            for side, probability in _alternatives(line[left.end() :], where):
                rules[left[1]][side] += probability
                for name in (text for kind, text in side if kind == "name"):
                    first_lines.setdefault(name, number)
    if not rules:
        raise InputError(f"{path} holds no rules.")
    names = list(dict.fromkeys([start or next(iter(rules)), *rules, *first_lines]))
    places = [f"{path}, line {first_lines[name]}" for name in names]
    grammar = _numbered(names, places, rules, _ESCAPES_COMMENT in comments)
    _check(grammar, path, places)
    format = next((each for each in PLAIN if _FORMAT_COMMENT.format(each) in comments), None)
    return Imported(GrammarLearner(grammar), grammar.alphabet, format)


def _logical_lines(path: Path) -> Iterator[Line]:
    """Yield the number and the stripped text of each line that is not blank, normalised to NFC.

    A line that ends in a backslash is joined to the next, unless it is a comment.
    """
    first, pending = 0, ""
    for number, raw in read_lines(path, str(path), "utf-8"):
        first = first if pending else number
        line = pending + unicodedata.normalize("NFC", raw).strip()
        pending = f"{line[:-1]} " if line.endswith("\\") and not line.startswith("#") else ""
        if line and not pending:
            yield first, line
    if pending:
        yield first, pending


def _alternatives(text: str, where: str) -> Iterator[tuple[_Side, float]]:
    """Parse the `text` after a rule's arrow, and yield each alternative with its probability.

    An alternative is a tuple of ("name" or "symbol", text) pairs. `where` is the file and line that
    an error names.
    """
    children: list[tuple[str, str]] = []
    probability = None
    tokens = [(str(token.lastgroup), token) for token in _TOKEN.finditer(text)]
    for kind, value in [*((kind, token[kind]) for kind, token in tokens), ("bar", "|")]:
        if kind == "other":
            raise InputError(
                f"{where}: {excerpt(value)} is not a nonterminal, a symbol in straight quotes, or "
                "a probability such as [0.25]."
            )
        if kind == "bar":
            if probability is None:
                raise InputError(f"{where}: a rule has no probability, such as [0.25], after it.")
            yield tuple(children), probability
            children, probability = [], None
        elif kind != "comment" and probability is not None:
            raise InputError(f"{where}: {excerpt(value)} follows a probability. Put | before it.")
        elif kind == "probability":
            probability = float(value)
        elif kind != "comment":
            children.append((kind, value if kind == "name" else value[1:-1]))


def _numbered(
    names: list[str], places: list[str], rules: dict[str, dict[_Side, float]], escaped: bool
) -> Pcfg:
    """Build a `Pcfg` from parsed `rules`, checking that each nonterminal's probabilities sum to 1.

    `names` are the nonterminals, the start first, and `places` the file and line of each, for
    errors. With `escaped`, the symbols are percent-decoded. Rules of probability 0 are dropped. A
    sum may be off by `_TOLERANCE`: one above 1 is scaled down to 1, and one below is kept.
    """
    texts = {t for sides in rules.values() for side in sides for k, t in side if k == "symbol"}
    symbols = {text: unquote(text) if escaped else text for text in texts}
    alphabet = sorted_alphabet(symbols.values())
    codes = {symbol: code for code, symbol in enumerate(alphabet, 1)}
    numbers = {("name", name): number for number, name in enumerate(names)}
    numbers |= {("symbol", text): -codes[symbol] for text, symbol in symbols.items()}
    productions = []
    for parent, (name, where) in enumerate(zip(names, places, strict=True)):
        if name not in rules:
            raise InputError(f"{where}: {name} has no rule. If it is a symbol, put it in quotes.")
        if not abs((total := sum(rules[name].values())) - 1) <= _TOLERANCE + 1e-9:
            raise InputError(f"{where}: the probabilities of {name} sum to {total:.6g}, not to 1.")
        divisor = total if total > 1 + 1e-5 else 1  # so that no sum over strings is far above 1
        for side, probability in rules[name].items():
            if probability:
                children = tuple(numbers[child] for child in side)
                productions.append(Production(parent, children, min(probability / divisor, 1)))
    return Pcfg.of(alphabet, names, productions)


def _check(grammar: Pcfg, path: Path, places: list[str]) -> None:
    """Raise `InputError` if the parser cannot take the grammar.

    It must have terminals and not be too large, and every nonterminal must derive some string. Only
    the start symbol may have an empty rule, and only if it is on no rule's right side. `places` has
    each nonterminal's file and line.
    """
    rules, names = grammar.rules, grammar.names
    if not grammar.alphabet:
        raise InputError(f"{path} has no symbols. Put them in quotes.")
    if max(len(rule.children) for rule in rules) > _LONGEST_RULE:
        raise InputError(f"{path} has a rule of more than {_LONGEST_RULE} children.")
    long = [rule.children for rule in rules if len(rule.children) > 1]
    items = {children[:end] for children in long for end in range(2, len(children))}
    items |= {(child,) for children in long for child in children if child < 0}
    if len(names) + len(items) > _ITEMS:
        raise InputError(
            f"{path} would have {len(names) + len(items):,} nonterminals in Chomsky normal form, "
            f"and the limit is {_ITEMS:,}."
        )
    for rule in rules:
        if not rule.children and (rule.parent or 0 in grammar.children):
            raise InputError(
                f"{places[rule.parent]}: {names[rule.parent]} has an empty rule. Only a start that "
                "stands on no right side may have one; write the other rules with it and without."
            )
    if endless := set(range(len(names))) - productive(rules):
        raise InputError(f"{places[min(endless)]}: no derivation from {names[min(endless)]} ends.")


PCFG = LearnerFile(_read, _write)
