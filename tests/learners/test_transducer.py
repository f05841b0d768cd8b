import math
import random
import unicodedata
from collections import defaultdict
from functools import cache
from itertools import chain, product

import numpy as np
import pytest

import hankelspan
from hankelspan.learners.transducer import alignment, hashing
from hankelspan.learners.transducer.error_rates import edit_distance, error_rates
from hankelspan.sequences.corpus import Corpus


def words(count, letters, seed=0, lengths=(2, 7)):
    generator, found = random.Random(seed), {}
    while len(found) < count:
        found["".join(generator.choices(letters, k=generator.randint(*lengths)))] = None
    return list(found)


def spoken(word):
    """One letter for two sounds, two for one, a silent one, and one that depends on the next."""
    for old, new in ("ce", "se"), ("c", "k"), ("x", "ks"), ("sh", "ʃ"), ("h", ""):
        word = word.replace(old, new)
    return list(word.upper())


def trained(inputs, rule, **keywords):
    return hankelspan.train_transducer([(x, rule(x)) for x in inputs], cluster="none", **keywords)


def outputs(model, inputs):
    return [result["output"] for result in model.apply(inputs)]


def errors(model, inputs, rule):
    return np.mean([y != rule(x) for x, y in zip(inputs, outputs(model, inputs), strict=True)])


WORDS = [word for word in words(500, "acehsxt") if spoken(word)]


@pytest.fixture(scope="module")
def model():
    return trained(WORDS[:400], spoken)


def weighted_alignments(runs, x, y):
    """Every way to cut y into a run for each of x: the lengths, the slots and the log-weight."""
    longest = alignment.longest_runs(np.array([len(x)]), np.array([len(y)]))[0]
    for lengths in product(range(longest + 1), repeat=len(x)):
        if sum(lengths) == len(y):
            slots = []
            for symbol, run in zip(x, np.split(y, np.cumsum(lengths)[:-1]), strict=True):
                key = 0
                for number in (symbol, *run):
                    key = hashing.extend_key(np.uint64(key), int(number))
                slots.append(np.flatnonzero(runs.keys == np.uint64(key)).item())
            penalty = alignment.LONG_RUN_PENALTY * sum(max(k - 1, 0) for k in lengths)
            yield lengths, slots, runs.weights[slots].sum() - penalty


def test_expected_counts_and_best_alignments_are_those_of_brute_force():
    inputs = Corpus.encode(words(14, "abc", 1, (1, 4)), "abc")
    labels = Corpus.encode(words(14, "xy", 2, (0, 6)), "xy")
    runs = alignment.empty_run_table(inputs, labels)
    runs.weights[:] = np.random.default_rng(0).normal(size=len(runs.weights))
    counts = alignment.expected_counts(runs, inputs, labels)
    lengths, expected = alignment.viterbi_lengths(runs, inputs, labels), np.zeros(len(counts))
    for n in range(len(inputs)):
        here, there = (slice(c.bounds[n] + 1, c.bounds[n + 1]) for c in (inputs, labels))
        ways = list(weighted_alignments(runs, inputs.text[here], labels.text[there]))
        total = sum(math.exp(weight) for *_, weight in ways)
        for _, slots, weight in ways:
            np.add.at(expected, slots, math.exp(weight) / total)
        weights = {cut: weight for cut, _, weight in ways}
        assert weights[tuple(lengths[here])] == pytest.approx(max(weights.values()))
    np.testing.assert_allclose(counts, expected, atol=1e-7)


@pytest.mark.parametrize("limit", ["", "_MAX_KEYS", "_SAMPLE"])
def test_pairs_of_any_two_lengths_are_aligned_whole(limit, monkeypatch):
    """Also where the table of runs overflows, and where EM begins on a sample."""
    if limit:
        monkeypatch.setattr(alignment, limit, 4)
    generator, shapes = random.Random(0), list(product([1, 2, 9, 150], [0, 1, 40, 200]))
    inputs, labels = (
        Corpus.encode([generator.choices("abc", k=shape[side]) for shape in shapes], "abc")
        for side in (0, 1)
    )
    lengths = alignment.align(inputs, labels, lambda _: None)
    assert np.add.reduceat(lengths, inputs.bounds[:-1]).tolist() == [m for _, m in shapes]


def test_rules_are_learnt_and_the_alignment_shows_them(model):
    assert errors(model, WORDS[400:], spoken) <= 0.02
    (result,) = model.apply(["taxce"])
    runs = [["T"], ["A"], ["K", "S"], ["S"], ["E"]]
    assert result["alignment"] == [list(pair) for pair in zip("taxce", runs, strict=True)]


def test_the_best_outputs_are_those_of_brute_force(model):
    learner = model._learner
    for word in "csh", "shce", "hxcs":
        x = np.array(learner.letters.encode(word), np.int32)
        first = learner.pairs.first
        paths = np.array(list(product(*(range(first[s], first[s + 1]) for s in x))), np.int32)
        logs = [search.log_probabilities(x, paths) for search in learner._searches]
        np.testing.assert_allclose(np.exp(logs).sum(axis=1), 1)
        totals = defaultdict(float)
        for path, log in zip(paths, np.mean(logs, axis=0), strict=True):
            totals[learner.pairs.output(path)] += math.exp(log)
        best = sorted(totals, key=totals.get, reverse=True)
        for top in 3, len(paths) + 1:
            (result,) = model.apply([word], top=top)
            assert [tuple(each["output"]) for each in result["alternatives"]] == best[:top]
            assert result["output"] == list(best[0]) == outputs(model, [word])[0]
        scores = [each["score"] for each in result["alternatives"]]
        np.testing.assert_allclose(np.exp(scores), [totals[output] for output in best])


def test_two_outputs_of_an_input_are_its_two_best():
    inputs = words(120, "bdo", lengths=(2, 5))
    pairs = [(x + "r", [*x, ending]) for x in inputs[:100] for ending in ("R", "ə")]
    model = hankelspan.train_transducer(pairs, cluster="none")
    for x, result in zip(
        inputs[100:], model.apply([x + "r" for x in inputs[100:]], top=2), strict=True
    ):
        assert sorted(each["output"] for each in result["alternatives"]) == [[*x, "R"], [*x, "ə"]]
        assert all(0.3 < math.exp(each["score"]) < 0.7 for each in result["alternatives"])


def test_outputs_may_be_far_longer_than_inputs_and_inputs_empty():
    names = dict(zip("01237", ["zero", "one", "two", "three", "seven hundred"], strict=True))

    def named(digits):
        return list("".join(f"{names[digit]}, " for digit in digits) or "nothing at all")

    inputs = words(200, "01237", lengths=(1, 4))
    model = trained(["", *inputs[:150]], named)
    assert errors(model, inputs[150:], named) <= 0.04
    assert model.apply([""]) == [{"output": named(""), "alignment": [["", named("")]]}]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_pairs_are_reproduced(count):
    pairs = {"cat": "K AE T", "city": "S IH T IY", "eight": "EY T", "ox": "AA K S", "a": "AH"}
    inputs = list(pairs)[:count]
    assert errors(trained(inputs, pairs.get), inputs, lambda x: pairs[x].split()) == 0


def test_hangul_syllables_that_training_never_saw_are_read_by_their_letters():
    def romanised(word):
        return [unicodedata.name(c).split()[-1] for c in unicodedata.normalize("NFD", word)]

    syllables = [chr(0xAC00 + 588 * i + 28 * v + f) for i, v, f in product(range(4), repeat=3)]
    new = syllables[::7]
    model = trained(words(150, [s for s in syllables if s not in new], 0, (1, 3)), romanised)
    assert errors(model, new, romanised) == 0
    word = new[1] + new[2]
    composed, apart = model.apply([word, unicodedata.normalize("NFD", word)])
    assert composed["output"] == apart["output"]
    assert composed["alignment"] == [[s, romanised(s)] for s in word]


def test_accents_may_be_composed_in_any_way():
    model = trained(["bệ", "bê", "be", "ệb", "ẹ"], lambda x: list(map(hex, map(ord, x))))
    forms = ["b\u1ec7", "be\u0323\u0302", "be\u0302\u0323", "b\u00ea\u0323"]
    for result in model.apply(list(map(list, forms))):
        assert [run for _, run in result["alignment"]] == [["0x62"], ["0x1ec7"]]


def test_unseen_symbols_get_an_answer_and_a_note(model):
    with pytest.warns(UserWarning, match="never saw 'T', 'X'.* 'T' as 't'"):
        assert outputs(model, ["TaX"]) == [spoken("tax")]
    with pytest.warns(UserWarning, match="never saw '7'.* silent"):
        (result,) = model.apply(["ta7x"])
    assert result["output"] == spoken("tax") and result["alignment"][2] == ["7", []]
    copier = trained(words(60, "abcd"), lambda x: [*x, "s"])
    with pytest.warns(UserWarning, match="never saw 'z'.* copied"):
        assert outputs(copier, ["azb"]) == [list("azbs")]


def test_a_result_depends_on_neither_the_batch_nor_a_file(model, tmp_path):
    model.save(tmp_path / "model")
    loaded, inputs = hankelspan.load(tmp_path / "model"), [*WORDS[400:410], "axe" * 700]
    results = model.apply(inputs, top=3)
    assert results == [loaded.apply([x], top=3)[0] for x in inputs]
    assert results[-1]["output"] == spoken(inputs[-1])
    for x, result in zip(inputs, results, strict=True):
        pieces, runs = zip(*result["alignment"], strict=True)
        assert "".join(pieces) == x and list(chain(*runs)) == result["output"]


def test_validation_data_is_not_trained_on_and_a_seed_repeats():
    held = [("zax", ["Z", "A", "K", "S"]), ("tat", ["T", "A", "T"])]
    one, other = (trained(WORDS[:40], spoken, validation=held, seed=3) for _ in range(2))
    assert one.apply(WORDS[40:50], top=2) == other.apply(WORDS[40:50], top=2)
    with pytest.warns(UserWarning, match="never saw 'z'"):
        assert "Z" not in outputs(one, ["zax"])[0]


def test_a_pair_with_too_many_alignments_is_refused_by_its_number():
    with pytest.raises(hankelspan.InputError, match="Pair 2 has 6 input symbols and 20,000"):
        trained(["ab", "ababab"], lambda x: ["y"] * (2 if x == "ab" else 20_000))


def test_edit_distance_is_that_of_its_definition():
    @cache
    def distance(a, b):
        if not (a and b):
            return len(a + b)
        changed = distance(a[1:], b[1:]) + (a[0] != b[0])
        return min(changed, distance(a[1:], b) + 1, distance(a, b[1:]) + 1)

    for a, b in product(words(25, "abc", lengths=(0, 6)), repeat=2):
        assert edit_distance(a, b) == distance(a, b)


def test_any_listed_output_is_right_and_an_input_counts_once():
    rates = error_rates(["a", "b", "a", "b"], ["xy", "pq"] * 2, ["xz", "rrrr", "xy", "pqr"])
    assert rates == {"inputs": 2, "word_error_rate": 1 / 2, "symbol_error_rate": 1 / 5}


def test_six_hundred_hungarian_words_give_most_of_the_others(data):
    rows = (data / "g2p" / "hun-train.tsv").read_text("utf-8").splitlines()[::6]
    model = hankelspan.train_transducer([tuple(row.split("\t")) for row in rows], cluster="none")
    assert model.evaluate(data / "g2p" / "hun-dev.tsv")["word_error_rate"] < 0.15


def test_a_phone_between_slashes_is_one_symbol_however_it_is_composed():
    words, sounds = ["en", "an"] * 10, ["/e\u0303/", "/\u1ebd/"] * 10
    model = hankelspan.train_transducer(words, sounds)
    assert [result["output"] for result in model.apply(["en", "an"])] == [["\u1ebd"]] * 2
