"""The parser, the training's charts and the sampler agree with enumeration and with NLTK."""

import math
from collections import Counter, defaultdict
from itertools import product

import nltk
import numpy as np
import pytest

from hankelspan.learners.grammar import em, starts
from hankelspan.learners.grammar.dense import RuleCounts
from hankelspan.learners.grammar.inside_outside import Chart
from hankelspan.learners.grammar.notation import rule_lines
from hankelspan.learners.grammar.parser import Parser
from hankelspan.learners.grammar.pruning import as_pcfg
from hankelspan.learners.grammar.rules import Pcfg, Production
from hankelspan.sequences.corpus import Corpus

ALPHABET = ["a", "b"]
STRINGS = ["".join(s) for length in range(1, 5) for s in product(ALPHABET, repeat=length)]


def random_grammar(seed):
    """Rules of one to three children of both kinds. A unit rule leads to a later nonterminal."""
    rng, rules = np.random.default_rng(seed), []
    for parent in range(3):
        sides = {(int(rng.integers(-2, 0)),), (int(rng.integers(parent + 1, 4)),)} - {(3,)}
        sides |= {tuple(rng.integers(-2, 3, rng.integers(2, 4)).tolist()) for _ in range(3)}
        rules += map(Production, [parent] * 5, sorted(sides), rng.dirichlet([2] * len(sides)))
    return Pcfg.of(ALPHABET, ["S", "A", "B"], rules)


def derivations(grammar, longest):
    """Map each string to all its leftmost derivations, each as (probability, tree, rules)."""
    found, agenda = defaultdict(list), [("", (0,), 1.0, "", ())]
    while agenda:
        string, rest, probability, tree, used = agenda.pop()
        if not rest:
            found[string].append((probability, tree[1:], used))
        elif rest[0] == ")":
            agenda.append((string, rest[1:], probability, tree + ")", used))
        elif rest[0] < 0:
            symbol = grammar.alphabet[-rest[0] - 1]
            agenda.append((string + symbol, rest[1:], probability, f"{tree} {symbol}", used))
        else:
            room = longest - len(string) - sum(item != ")" for item in rest[1:])
            opened = f"{tree} ({grammar.names[rest[0]]}"
            for rule in grammar.rules:
                if rule.parent == rest[0] and len(rule.children) <= room:
                    after = *rule.children, ")", *rest[1:]
                    agenda.append(
                        (string, after, probability * rule.probability, opened, (*used, rule[:2]))
                    )
    return found


def parse(parser, string):
    return parser.parse(Corpus.encode([string], ALPHABET).text[1:-1], string)


@pytest.mark.parametrize("seed", range(25))
def test_probabilities_and_best_trees_agree_with_enumeration_and_nltk(seed):
    grammar = random_grammar(seed)
    parser, found = Parser.exact(grammar), derivations(grammar, 4)
    viterbi = nltk.ViterbiParser(nltk.PCFG.fromstring("\n".join(rule_lines(grammar))))
    assert found
    for string in STRINGS:
        if string not in found:
            assert parse(parser, string) is None
            continue
        log, tree = parse(parser, string)
        by_tree = {tree: probability for probability, tree, _ in found[string]}
        assert log == pytest.approx(math.log(sum(by_tree.values())), abs=1e-10)
        assert by_tree[tree] == pytest.approx(max(by_tree.values()), rel=1e-10)
        assert by_tree[tree] == pytest.approx(next(viterbi.parse(list(string))).prob(), rel=1e-9)


def test_a_cycle_of_unit_rules_sums_as_a_geometric_series():
    rules = [(0, (1,), 0.9), (0, (-1,), 0.1), (1, (0,), 0.8), (1, (-2,), 0.2)]
    parser = Parser.exact(Pcfg.of(ALPHABET, ["S", "A"], [Production(*rule) for rule in rules]))
    assert parse(parser, "a") == (pytest.approx(math.log(0.1 / 0.28)), "(S a)")
    assert parse(parser, "b") == (pytest.approx(math.log(0.18 / 0.28)), "(S (A b))")


@pytest.mark.parametrize("seed", range(5))
def test_a_lenient_parse_covers_every_string_and_favours_no_unseen_symbol(seed):
    parser = Parser.lenient(random_grammar(seed))
    strings = ["".join(s) for length in range(5) for s in product("ab?", repeat=length)]
    logs = {}
    for string in strings:
        logs[string], tree = parse(parser, string)
        assert nltk.Tree.fromstring(tree).leaves() == list(string)
    assert np.exp(list(logs.values())).sum() <= 1
    assert all(logs[s] <= logs[s.replace("?", known)] for s in strings for known in ALPHABET)


def dense_grammar(seed, size):
    rng = np.random.default_rng(seed)
    counts = starts.random_start(Corpus.encode(STRINGS, ALPHABET), size, rng)
    return RuleCounts(rng.dirichlet([2] * size), counts.binary + 0.01, counts.lexical).normalised()


@pytest.mark.parametrize("seed", range(3))
def test_expected_counts_agree_with_enumeration(seed):
    counts = dense_grammar(seed, 2)
    rules = [Production(0, (a + 1,), counts.root[a]) for a in range(2)]
    rules += [
        Production(a + 1, (b + 1, c + 1), p) for (a, b, c), p in np.ndenumerate(counts.binary)
    ]
    rules += [Production(a + 1, (-s,), p) for (a, s), p in np.ndenumerate(counts.lexical) if s]
    found = derivations(Pcfg.of(ALPHABET, ["S", "A", "B"], rules), 4)
    strings = [*STRINGS, "abab", "a"]
    totals = [sum(probability for probability, *_ in found[string]) for string in strings]
    expected = Counter()
    for string, total in zip(strings, totals, strict=True):
        for probability, _, used in found[string]:
            for rule in used:
                expected[rule] += probability / total / len(strings)

    chart = Chart.of(Corpus.encode(strings, ALPHABET))
    assert chart.log_probabilities(counts) == pytest.approx(np.log(totals), abs=2e-3)
    ours = chart.expected_counts(counts)
    for (parent, children), uses in expected.items():
        if parent == 0:
            count = ours.root[children[0] - 1]
        elif len(children) == 1:
            count = ours.lexical[parent - 1, -children[0]]
        else:
            count = ours.binary[parent - 1, children[0] - 1, children[1] - 1]
        assert count == pytest.approx(uses, abs=1e-3)
    by_length = [sum(p for s in found if len(s) == n for p, *_ in found[s]) for n in range(5)]
    assert counts.length_probabilities(4) == pytest.approx(by_length)


def test_long_strings_do_not_underflow_in_training_or_in_parsing():
    rng = np.random.default_rng(0)
    alphabet = [str(symbol) for symbol in range(300)]
    strings = rng.choice(alphabet, (2, 200)).tolist()
    corpus = Corpus.encode(strings, alphabet)
    counts = starts.random_start(corpus, 2, rng)
    counts = RuleCounts(counts.root, counts.binary, counts.lexical + 1e-3 * (np.arange(301) > 0))
    logs = Chart.of(corpus).log_probabilities(counts)
    exact = Parser.exact(as_pcfg(counts, 0, alphabet, 0)).parse(corpus.text[1:201], strings[0])
    assert logs[0] == pytest.approx(exact[0], abs=0.05) and exact[0] < math.log(5e-324)
    uses = Chart.of(corpus).expected_counts(counts)
    assert (uses.lexical.sum(), uses.binary.sum()) == pytest.approx((200, 199), rel=1e-3)


def test_a_full_pass_never_lowers_the_likelihood_however_the_strings_are_batched():
    rng = np.random.default_rng(0)
    corpus = Corpus.encode([rng.choice(ALPHABET, n) for n in rng.integers(1, 14, 200)], ALPHABET)
    whole, parts = em.Batches(corpus, 10**6), em.Batches(corpus, 500, rng)
    counts, likelihoods = dense_grammar(0, 5), []
    assert len(parts) > 5
    for _ in range(5):
        after, counts = (em.full_passes(counts, batches, 1) for batches in (parts, whole))
        assert after.binary == pytest.approx(counts.binary, abs=1e-4)
        likelihoods.append(whole.log_probabilities(counts).sum())
    assert likelihoods == sorted(likelihoods)


def test_samples_have_the_grammar_s_probabilities():
    grammar = random_grammar(1)
    drawn = list(grammar.sample(10_000, np.random.default_rng(0), 4))
    counts = Counter("".join(symbols) for symbols, cut in drawn if not cut)
    assert {len(symbols) for symbols, cut in drawn if cut} == {4}
    found = derivations(grammar, 4)
    assert set(counts) <= set(found)
    for string, ways in found.items():
        mean = len(drawn) * sum(probability for probability, *_ in ways)
        assert abs(counts[string] - mean) < 4 * math.sqrt(mean) + 1
