"""Strings on which to try an automaton."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count as counting
from itertools import islice, product

import numpy as np

from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array, simd_kernel
from hankelspan.learners.distill.oracle import Oracle, strings_of
from hankelspan.learners.distill.table import ObservationTable
from hankelspan.sequences.corpus import Corpus

_TYPICAL = 4000  # strings in a thorough sample, at most


@dataclass(frozen=True)
class Sampler:
    """`given` are the user's strings. What is drawn is at most `longest` symbols long."""

    oracle: Oracle
    given: list[str]
    longest: int
    generator: np.random.Generator

    def typical(self, automaton: Operators, count: int) -> list[str]:
        """Mostly the user's strings and those that the automaton favours, and a few others."""
        odd = count // 16 + 1
        found = self._picked(self.given, count // 2) + self._uniform(odd) + self._mutants(odd)
        if automaton.states:
            found += self._walks(automaton, count - len(found))
        else:
            found += self._shortest(count // 3 + 1)
        found = list(dict.fromkeys(found))
        found += self._uniform((count - len(found)) // 2) + self._mutants((count - len(found)) // 2)
        return self._picked(list(dict.fromkeys(found)), count)

    def thorough(self, automaton: Operators, table: ObservationTable, count: int) -> list[str]:
        """Those, and strings that lead where the automaton would never go."""
        if not self.oracle.nonzero:
            found = self._shortest(count // 2) + self._uniform(count)
        else:
            found = self.typical(automaton, min(count // 3, _TYPICAL))
            found += self._bridges(table, 3 * count // 4 - len(found))
            found += self._mutants(count // 6) + self._uniform(count // 16)
            found += self._shortest(count // 16)
        return list(dict.fromkeys([*self.oracle.unknown(self.given)[: count // 2], *found]))[:count]

    def _picked(self, strings: list[str], count: int) -> list[str]:
        places = self.generator.choice(len(strings), min(count, len(strings)), replace=False)
        return [strings[place] for place in places]

    def _random(self, lengths: Array) -> list[str]:
        flat = self.generator.integers(1, self.oracle.symbols + 1, lengths.sum())
        return strings_of(Corpus.from_flat(flat, lengths, self.oracle.symbols))

    def _uniform(self, count: int) -> list[str]:
        """Of any symbols, and more often short than long."""
        shares = self.generator.random(max(count, 0)) ** 2
        return self._random((shares * (self.longest + 1)).astype(int))

    def _shortest(self, count: int) -> list[str]:
        by_length = (product(self.oracle.letters, repeat=n) for n in counting())
        each = (string for strings in islice(by_length, self.longest + 1) for string in strings)
        return list(map("".join, islice(each, count)))

    def _mutants(self, count: int) -> list[str]:
        """Strings of some weight, with up to two symbols replaced by up to two others."""
        known = self.oracle.nonzero
        picks = self.generator.integers(0, len(known), count) if known and count > 0 else ()
        parents = [known[pick] for pick in picks]
        places, cuts = self.generator.random(len(parents)), self.generator.random(len(parents))
        middles, found = self._random(self.generator.integers(0, 3, len(parents))), []
        for parent, place, cut, middle in zip(parents, places, cuts, middles, strict=True):
            start = int(place * (len(parent) + 1))
            found.append((parent[:start] + middle + parent[start + int(3 * cut) :])[: self.longest])
        return found

    def _bridges(self, table: ObservationTable, count: int) -> list[str]:
        """A prefix of the basis, a few symbols and a suffix: just beyond the table. Suffixes that
        many prefixes accept are the likeliest to be accepted by a state that is not yet known."""
        if not len(table):
            return []
        suffixes = [*table.suffixes, ""]
        shares = np.append((table.block != 0).sum(0), (table.whole.final != 0).sum() + 1) ** 1.5
        starts = self.generator.integers(0, len(table), count)
        middles = self._random(self.generator.choice([2, 2, 2, 3, 4], count))
        ends = self.generator.choice(len(suffixes), count, p=shares / shares.sum())
        parts = zip(starts, middles, ends, strict=True)
        return [table.prefixes[start] + middle + suffixes[end] for start, middle, end in parts]

    def _walks(self, automaton: Operators, count: int) -> list[str]:
        """Drawn in proportion to their weights, if those are positive and have a finite sum.
        Otherwise the matrices are scaled until there is a sum, and signs are ignored."""
        initial, matrices, final = automaton.arrays
        if count <= 0 or not np.isfinite(step := matrices.sum(0)).all():
            return []
        radius = abs(np.linalg.eigvals(step)).max()
        shrink = 1 if radius < 1 - 1 / self.longest else radius * (1 + 3 / self.longest)
        ahead = np.linalg.lstsq(np.eye(len(step)) - step / shrink, final, rcond=None)[0]
        readout = np.vstack([final, matrices @ ahead / shrink])
        drawn = _walk(initial, matrices, readout, self.generator.random((count, self.longest)))
        flat, lengths = drawn[drawn > 0], (drawn > 0).sum(1)
        return strings_of(Corpus.from_flat(flat, lengths, self.oracle.symbols))


@simd_kernel
def _walk(initial: Array, matrices: Array, readout: Array, chances: Array) -> Array:
    """A row of symbols, then zeros, for each row of `chances`. Outcome o, the end being 0, is drawn
    in proportion to |`readout[o]` · state|, and the state is rescaled after every step."""
    n, drawn = len(initial), np.zeros(chances.shape, np.int32)
    state, after, sums = np.zeros(n), np.zeros(n), np.zeros(len(readout))
    for row in range(len(chances)):
        for i in range(n):
            state[i] = initial[i]
        for place in range(chances.shape[1]):
            total = 0.0
            for outcome in range(len(readout)):
                weight = 0.0
                for i in range(n):
                    weight += readout[outcome, i] * state[i]
                total += abs(weight)
                sums[outcome] = total
            symbol = 0
            while symbol < len(sums) - 1 and sums[symbol] < chances[row, place] * total:
                symbol += 1
            if symbol == 0:
                break
            drawn[row, place] = symbol
            for i in range(n):
                for j in range(n):
                    after[j] = state[i] * matrices[symbol - 1, i, j] + (after[j] if i else 0.0)
            for i in range(n):
                state[i] = after[i] / total
    return drawn
