"""Rewrite the lines of a pronouncing dictionary as plain rows: a word, a tab and an output."""

import re
from dataclasses import dataclass
from typing import Self

from hankelspan.formats.records import Labels, Line

_VARIANT = re.compile(r"(?<=.)\([0-9]+\)$")
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?(e-?[0-9]+)?")
_PROBABILITIES = re.compile(r"^(?:[0-9]+\.[0-9]+(?:e-?[0-9]+)?\s+)+(?=\S)")  # Kaldi's lexiconp.txt


@dataclass(frozen=True)
class DictionaryStyle:
    """The output symbols in a dictionary's opening, and whether most of its entries have a tab."""

    phones: frozenset[str]
    tabs: bool

    @classmethod
    def of(cls, opening: list[Line], labels: Labels, required: bool) -> Self | None:
        """Detect a dictionary's style from its first lines, the `opening`.

        Return None if they are bare inputs or another kind of table. Lines without tabs are entries
        if `labels` recognises what follows the first word, or if outputs are `required` and most
        lines have one.
        """
        lines = [line for _, line in opening if line.strip() and not line.startswith((";;;", "#"))]
        tabs = 2 * sum("\t" in line for line in lines) > len(lines)
        outputs = [
            "".join(line.rpartition("\t")[2:] if tabs else line.split(None, 1)[1:])
            for line in lines
        ]
        if not tabs and lines:
            delimited = any(
                sum(mark in line.split()[0] or f" {mark} " in line for line in lines)
                >= 0.8 * len(lines)
                for mark in ",;|"
            )
            spaced = required and 2 * sum(map(bool, outputs)) > len(lines)
            if delimited or not (spaced or labels.recognises_most(outputs)):
                return None
        return cls(frozenset(" ".join(outputs).split()), tabs)

    def rewrite(self, line: str) -> str:
        """Return an entry as `word<TAB>output`, without any variant number or probabilities.

        A comment gives "". A line that begins with # may be an entry, as some in CMUdict are. If
        most entries have a tab, a line without one is returned unchanged, unless known output
        symbols follow its first word.
        """
        if "\t" in line:
            word, *rest = line.split("\t")
        else:
            word, *rest = re.sub(r"\s#\s.*", "", line).split(None, 1) or [""]
        known = bool(rest) and self.phones.issuperset(rest[-1].split())
        entry = word.strip("#") and " " not in word and (known or re.match(r"\S+(\t|  \S)", line))
        if line.startswith(";;;") or (line.startswith("#") and not entry):
            return ""
        if self.tabs and "\t" not in line and not known:
            return line
        if len(rest) > 1 and all(map(_NUMBER.fullmatch, rest[:-1])) and not _NUMBER.fullmatch(word):
            rest = rest[-1:]
        return "\t".join([_VARIANT.sub("", word), *(_PROBABILITIES.sub("", cell) for cell in rest)])
