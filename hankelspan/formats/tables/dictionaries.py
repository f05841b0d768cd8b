"""The conventions of pronouncing dictionaries, rewritten as rows of a word, a tab and an output."""

from __future__ import annotations

import re
from dataclasses import dataclass

from hankelspan.formats.records import Needs

_VARIANT = re.compile(r"(?<=.)\([0-9]+\)$")
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?(e-?[0-9]+)?")
_CHANCES = re.compile(r"^(?:[0-9]+\.[0-9]+(?:e-?[0-9]+)?\s+)+(?=\S)")  # Kaldi's lexiconp.txt


@dataclass(frozen=True)
class Entries:
    """`sounds` are the output symbols of the opening. With `tabs`, most entries have one."""

    sounds: frozenset[str]
    tabs: bool

    @classmethod
    def of(cls, opening: list[str], needs: Needs) -> Entries | None:
        """None if the lines are a table of another kind, or bare inputs."""
        assert needs.labels
        lines = [line for line in opening if line.strip() and not line.startswith((";;;", "#"))]
        tabs = 2 * sum("\t" in line for line in lines) > len(lines)
        outputs = [
            "".join(line.rpartition("\t")[2:] if tabs else line.split(None, 1)[1:])
            for line in lines
        ]
        if not tabs and lines:
            marked = any(
                sum(mark in line.split()[0] or f" {mark} " in line for line in lines)
                >= 0.8 * len(lines)
                for mark in ",;|"
            )
            spaced = needs.use == "required" and 2 * sum(map(bool, outputs)) > len(lines)
            if marked or not (spaced or needs.labels.recognises_most(outputs)):
                return None
        return cls(frozenset(" ".join(outputs).split()), tabs)

    def row(self, line: str) -> str:
        """A comment becomes a blank line. CMUdict has entries that begin with #."""
        word, *rest = (
            line.split("\t")
            if "\t" in line
            else re.sub(r"\s#\s.*", "", line).split(None, 1) or [""]
        )
        known = bool(rest) and self.sounds.issuperset(rest[-1].split())
        entry = word.strip("#") and " " not in word and (known or re.match(r"\S+(\t|  \S)", line))
        if line.startswith(";;;") or (line.startswith("#") and not entry):
            return ""
        if self.tabs and "\t" not in line and not known:
            return line
        if len(rest) > 1 and all(map(_NUMBER.fullmatch, rest[:-1])) and not _NUMBER.fullmatch(word):
            rest = rest[-1:]
        return "\t".join([_VARIANT.sub("", word), *(_CHANCES.sub("", cell) for cell in rest)])
