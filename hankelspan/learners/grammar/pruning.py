"""Turn the counts of a dense grammar into a short list of rules that a person can read."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from hankelspan.learners.grammar.dense import RuleCounts
from hankelspan.learners.grammar.rules import Pcfg, Production, productive

_DIGITS = 6  # of a probability
_LONGEST_RULE = 8  # children, up to which a nonterminal's only rule is written in its place


def pruned(counts: RuleCounts, least: float) -> RuleCounts:
    """Return the counts without the rules that a string uses less than `least` times on average.

    The commonest root, the commonest binary rule and each symbol's commonest rule are always kept.
    """
    root, binary, lexical = counts.root, counts.binary, counts.lexical
    return RuleCounts(
        np.where(root >= min(least, root.max()), root, 0),
        np.where(binary >= min(least, binary.max()), binary, 0),
        np.where(lexical >= np.minimum(least, lexical.max(0)), lexical, 0),
    )


def discounted(counts: RuleCounts, discount: float) -> RuleCounts:
    """Return the counts, each lowered by `discount`, but to no less than a fifth of its value.

    Between steps of EM, this drains a rule that others can replace, while a needed one recovers.
    """
    parts = counts.root, counts.binary, counts.lexical
    return RuleCounts(*(np.maximum(part - discount, part / 5) for part in parts))


def _productions(counts: RuleCounts, empty: float) -> list[Production]:
    """List the grammar's rules, weighted by their nonzero counts, and a new start symbol's rules.

    The start symbol has the number `counts.size`. It derives the empty string with probability
    `empty`, and otherwise a nonterminal, in proportion to that one's count as a parse's root.
    """
    start = counts.size
    rules = [Production(start, (), empty)]
    rules += (Production(start, (a,), (1 - empty) * counts.root[a]) for a in range(start))
    for a, b, c in np.argwhere(counts.binary).tolist():
        rules.append(Production(a, (b, c), counts.binary[a, b, c]))
    for a, code in np.argwhere(counts.lexical).tolist():
        rules.append(Production(a, (-code,), counts.lexical[a, code]))
    return [rule for rule in rules if rule.probability > 0]


def as_pcfg(counts: RuleCounts, least: float, alphabet: list[str], empty: float) -> Pcfg:
    """Convert rule counts to a `Pcfg`, without the rules that `pruned` drops at `least`.

    If the rest would derive no string, none is dropped. The empty string gets the probability
    `empty`, and probabilities are rounded to six digits. Useless nonterminals are dropped. One that
    has a single rule is replaced by that rule's children unless they are too many, which changes no
    probability.
    """
    start, rules = counts.size, _productions(pruned(counts, least), empty)
    if start not in productive(rules):  # the counts are spread too thinly to prune
        rules = _productions(counts, empty)
    ending = productive(rules)
    by_parent = defaultdict[int, list[Production]](list)
    for rule in sorted(rules, key=lambda rule: -rule.probability):
        if all(child < 0 or child in ending for child in rule.children):
            by_parent[rule.parent].append(rule)
    if len(by_parent[start]) == 1 and by_parent[start][0].children:
        (start,) = by_parent[start][0].children

    def expand(children: tuple[int, ...]) -> tuple[int, ...]:
        """Return `children` with each nonterminal that has only one rule inlined, recursively.

        The start is not inlined, nor is a nonterminal whose expansion would be too long.
        """
        expanded: list[int] = []
        for child in children:
            only = child >= 0 and child != start and len(by_parent[child]) == 1
            inlined = expand(by_parent[child][0].children) if only else (child,)
            expanded += inlined if len(inlined) <= _LONGEST_RULE else (child,)
        return tuple(expanded)

    order, final = [start], []
    for number, parent in enumerate(order):  # which grows as the rules reach more nonterminals
        weights = defaultdict[tuple[int, ...], float](float)
        for rule in by_parent[parent]:
            weights[expand(rule.children)] += rule.probability
        total = sum(weights.values())
        for children, weight in weights.items():
            order += [c for c in dict.fromkeys(children) if c >= 0 and c not in order]
            renamed = tuple(order.index(child) if child >= 0 else child for child in children)
            final.append(Production(number, renamed, float(f"{weight / total:.{_DIGITS}g}")))
    return Pcfg.of(alphabet, ["S", *(f"N{number}" for number in range(1, len(order)))], final)
