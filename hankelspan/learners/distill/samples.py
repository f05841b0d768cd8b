"""Draw the strings on which an automaton is tested against the oracle."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from hankelspan.allocation import zeros
from hankelspan.automata.operators import Operators
from hankelspan.compiled import Array, simd_kernel
from hankelspan.learners.distill.oracle import Oracle, strings_of
from hankelspan.learners.distill.table import ObservationTable
from hankelspan.sequences.corpus import Corpus

_MAX_TYPICAL = 4000  # typical strings in a thorough sample


@dataclass(frozen=True)
class Sampler:
    """A source of test strings, which makes no queries itself.

    `given` are the user's strings. The others have at most `max_length` symbols, except for those
    that extend a table's basis.
    """

    oracle: Oracle
    given: list[str]
    max_length: int
    generator: np.random.Generator

    def typical(self, automaton: Operators, count: int) -> list[str]:
        """Draw up to `count` distinct test strings, mostly the user's or sampled from `automaton`.

        The rest are uniformly random, or small edits of strings known to have a nonzero weight. If
        the automaton has no states, the shortest strings replace its samples.
        """
        few = count // 16 + 1
        strings = self._choose(self.given, count // 2) + self._uniform(few) + self._mutants(few)
        if automaton.states:
            strings += self._from_automaton(automaton, count - len(strings))
        else:
            strings += self._shortest(count // 3 + 1)
        strings = list(dict.fromkeys(strings))
        half_shortfall = (count - len(strings)) // 2
        strings += self._uniform(half_shortfall) + self._mutants(half_shortfall)
        return self._choose(list(dict.fromkeys(strings)), count)

    def thorough(self, automaton: Operators, table: ObservationTable, count: int) -> list[str]:
        """Return up to `count` distinct strings for testing `automaton` against the black box.

        That is the function being distilled. Some strings are from `typical`, and many aim at
        states that `table` lacks. The user's strings that have not been queried yet come first, up
        to half of `count`.
        """
        if not self.oracle.nonzero:
            strings = self._shortest(count // 2) + self._uniform(count)
        else:
            strings = self.typical(automaton, min(count // 3, _MAX_TYPICAL))
            strings += self._beyond_table(table, 3 * count // 4 - len(strings))
            strings += self._mutants(count // 6) + self._uniform(count // 16)
            strings += self._shortest(count // 16)
        untried = self.oracle.unknown(self.given)[: count // 2]
        return list(dict.fromkeys(untried + strings))[:count]

    def _choose(self, strings: list[str], count: int) -> list[str]:
        """Draw up to `count` of `strings` without replacement."""
        indices = self.generator.choice(len(strings), min(count, len(strings)), replace=False)
        return [strings[i] for i in indices]

    def _random(self, lengths: Array) -> list[str]:
        """Draw one string of uniformly random symbols for each of `lengths`."""
        flat = self.generator.integers(1, self.oracle.symbols + 1, lengths.sum())
        return strings_of(Corpus.from_flat(flat, lengths, self.oracle.symbols))

    def _uniform(self, count: int) -> list[str]:
        """Draw `count` strings of uniformly random symbols, more often short than long."""
        shares = self.generator.random(max(count, 0)) ** 2
        return self._random((shares * (self.max_length + 1)).astype(int))

    def _shortest(self, count: int) -> list[str]:
        """Return the first `count` strings in order of length, then alphabetically."""
        lengths = range(self.max_length + 1)
        strings = (string for n in lengths for string in product(self.oracle.letters, repeat=n))
        return list(map("".join, islice(strings, count)))

    def _mutants(self, count: int) -> list[str]:
        """Draw `count` random edits of strings known to have a nonzero weight, if there are any.

        An edit replaces up to two adjacent symbols with up to two random ones.
        """
        known = self.oracle.nonzero
        if not known or count <= 0:
            return []
        parents = [known[i] for i in self.generator.integers(0, len(known), count)]
        positions = self.generator.random(count)
        deletions = (3 * self.generator.random(count)).astype(int)
        insertions = self._random(self.generator.integers(0, 3, count))
        mutants = []
        for parent, position, deleted, inserted in zip(
            parents, positions, deletions, insertions, strict=True
        ):
            start = int(position * (len(parent) + 1))
            mutant = parent[:start] + inserted + parent[start + deleted :]
            mutants.append(mutant[: self.max_length])
        return mutants

    def _beyond_table(self, table: ObservationTable, count: int) -> list[str]:
        """Draw `count` strings made of a basis prefix, 2 to 4 random symbols, and a basis suffix.

        Suffixes that many prefixes accept are favoured, since an unknown state is the most likely
        to accept those. An empty table gives no strings.
        """
        if not len(table):
            return []
        suffixes = [*table.suffixes, ""]
        accepted = np.append((table.block != 0).sum(0), (table.shifted.final != 0).sum() + 1)
        shares = accepted**1.5
        starts = self.generator.integers(0, len(table), count)
        middles = self._random(self.generator.choice([2, 2, 2, 3, 4], count))
        ends = self.generator.choice(len(suffixes), count, p=shares / shares.sum())
        parts = zip(starts, middles, ends, strict=True)
        return [table.prefixes[start] + middle + suffixes[end] for start, middle, end in parts]

    def _from_automaton(self, automaton: Operators, count: int) -> list[str]:
        """Draw `count` strings in proportion to the weights that the automaton gives them.

        Signs are ignored, and strings are cut at `max_length`. If the total weight diverges, or
        converges too slowly for that length, the matrices are scaled down, which favours shorter
        strings. Matrices that are not finite give [].
        """
        initial, matrices, final = automaton.arrays
        if count <= 0 or not np.isfinite(summed := matrices.sum(0)).all():
            return []
        radius = abs(np.linalg.eigvals(summed)).max()
        divisor = 1 if radius < 1 - 1 / self.max_length else radius * (1 + 3 / self.max_length)
        backward = np.linalg.lstsq(np.eye(len(summed)) - summed / divisor, final, rcond=None)[0]
        readout = np.vstack([final, matrices @ backward / divisor])
        uniforms = self.generator.random((count, self.max_length))
        drawn = _random_walks(initial, matrices, readout, uniforms)
        used = drawn > 0
        return strings_of(Corpus.from_flat(drawn[used], used.sum(1), self.oracle.symbols))


@simd_kernel
def _random_walks(initial: Array, matrices: Array, readout: Array, uniforms: Array) -> Array:
    """Sample strings from an automaton, and return their symbols as rows padded with zeros.

    `uniforms` has a row of random numbers in [0, 1) for each string, one for each step. Outcome o,
    which is a symbol or 0 for the end, is drawn in proportion to abs(`readout[o]` · state). The
    state is rescaled after every step.
    """
    n = len(initial)
    drawn = zeros(uniforms.shape, np.int32)
    state, next_state = zeros(n), zeros(n)
    cumulative = zeros(len(readout))
    for row in range(len(uniforms)):
        for i in range(n):
            state[i] = initial[i]
        for t in range(uniforms.shape[1]):
            total = 0.0
            for outcome in range(len(readout)):
                weight = 0.0
                for i in range(n):
                    weight += readout[outcome, i] * state[i]
                total += abs(weight)
                cumulative[outcome] = total
            symbol = 0
            while symbol < len(cumulative) - 1 and cumulative[symbol] < uniforms[row, t] * total:
                symbol += 1
            if symbol == 0:
                break
            drawn[row, t] = symbol
            for i in range(n):
                for j in range(n):
                    term = state[i] * matrices[symbol - 1, i, j]
                    next_state[j] = term + (next_state[j] if i else 0.0)
            for i in range(n):
                state[i] = next_state[i] / total
    return drawn
