"""Patterns for the usual names of columns, in lower case."""

import re

_NUMBER = r"[ _.-]?(id|idx|index|no|nr|num|number|key|#)\.?"
_QUALIFIER = r"(\w{2,}[ _])?"

CASE = re.compile(rf"case:concept:name|(case|session|trace|block){_NUMBER}|case|session")
ROW = re.compile(rf"id|(seq|sequence|doc|document|text|example){_NUMBER}")
SENTENCE = re.compile(rf"(sentence|sent|utterance)({_NUMBER})?")
DOCUMENT = re.compile(rf"{CASE.pattern}|{ROW.pattern}|seq|sequence|doc|document|text|example")

EVENT = re.compile(r"concept:name|activity|event|action|step")
EVENT_CODE = re.compile(r"(activity|event|action|step)[ _]?(id|name|type|code)")
ANY_EVENT = re.compile(f"{EVENT.pattern}|{EVENT_CODE.pattern}")
WORDS = re.compile(rf"{_QUALIFIER}(events|activities|actions|steps|calls|tokens|trace)")
SEQUENCE = re.compile(
    rf"x|{_QUALIFIER}(sequence|seq|text|string|input|source|src|word|spelling|grapheme|orthography"
    rf"|peptide|token|sentence|smiles)s?|eventsequence|{WORDS.pattern}"
)
INPUT = re.compile("(word|token|input|letter|char|character|symbol|form|grapheme|residue)s?")

PLAIN_LABEL = re.compile(r"y|labels?|class|(is[ _])?(anomaly|anomalous)")
LABEL = re.compile(
    rf"y|{_QUALIFIER}(label|class|category|target|tgt|value|number|score|output|phone|phoneme"
    r"|pronunciation|transcription|ipa|anomaly|anomalous)s?"
)
TAG = re.compile("(([ux]?pos|ner|gold)[ _-]?(tag|label)?|tag|label|output|class|phoneme)s?")

TIME = re.compile(r"(event.?)?(time.?stamp|time|ts|date)|time:timestamp")
TIMELIKE = re.compile(r"time|date(?!d)|epoch|\bts\b|_ts$|_at$|when|zeit|datum")
NOT_OF_EVENTS = re.compile(r"^case:|due|deadline|birth|plan|expir|schedul|version")


def count_roles(names: list[str], tagged: bool) -> int:
    """Return how many roles (id, symbols, label, time) have a usual name among `names`.

    The names must be in lower case. If `tagged`, the roles are sentence, input and tag instead.
    """
    roles = [[CASE, ROW], [ANY_EVENT, SEQUENCE], [LABEL], [TIME]]
    roles = [[SENTENCE], [INPUT], [TAG]] if tagged else roles
    short = [name for name in names if len(name) < 60]
    return sum(any(p.fullmatch(name) for p in role for name in short) for role in roles)
