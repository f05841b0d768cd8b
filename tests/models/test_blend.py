"""The blend against counts made by hand, and what every kind of model owes its caller."""

import random
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hankelspan
from hankelspan.models.base import CorpusProfile
from hankelspan.models.blend import cache, experts
from hankelspan.models.blend.gate import Evidence, Gate, _minibatches
from hankelspan.models.blend.grams import NgramTree
from hankelspan.models.blend.lowrank import LowRank
from hankelspan.models.blend.model import Blend
from hankelspan.models.candidates import Candidate, simplest
from hankelspan.options.learning import KINDS
from hankelspan.pipeline.graphs import blending, designs
from hankelspan.sequences import heldout
from hankelspan.sequences.corpus import Corpus
from tests.helpers import sentences


@settings(max_examples=40)
@given(st.lists(st.text("abc", max_size=30), min_size=1, max_size=8), st.sampled_from([1, 3, 25]))
def test_the_tree_holds_every_string_with_its_count_and_continuations(lines, length):
    counts, before = Counter(), defaultdict(set)
    for marked in (f"e{line}d" for line in lines):
        for last in range(1, len(marked) + 1):
            for first in range(max(last - length, 0), last):
                counts[string := marked[first:last]] += 1
                before[string].update(marked[max(first - 1, 0) : first] * (len(string) < length))
    grams, found = NgramTree.from_corpus(Corpus.encode(lines, "abc"), length), {}
    for size in range(1, length + 1):
        for row, node in zip(*grams.strings(size), strict=True):
            found["".join(" abcde"[s] for s in row)] = grams.counts[node], grams.continuations[node]
    assert found == {string: (n, len(before[string]) or n) for string, n in counts.items()}


def test_a_low_rank_expert_gives_weight_to_pairs_of_a_class_that_it_never_saw():
    pairs = [
        f"{a}{b}"
        for left, right in (("abcd", "wxyz"), ("efgh", "stuv"))
        for a in left
        for b in right
    ]
    alphabet = "abcdefghstuvwxyz"
    part = LowRank.of(NgramTree.from_corpus(Corpus.encode(pairs[1:] * 30, alphabet), 2), 4, 0)
    (row,) = part.distributions(
        part.posteriors(np.array([0, 1], np.int32), np.array([1])), slice(None)
    )
    assert pairs[0] == "aw"
    assert row[alphabet.index("w")] > 0.1 > 10 * row[alphabet.index("s")]
    assert row.sum() == pytest.approx(1, abs=1e-12)


def test_the_recent_experts_repeat_what_followed_the_same_context():
    text, rows = Corpus.encode(["ab", "xabycbzab"], "abcxyz").text, np.zeros((2, 7))
    shares = np.eye(cache.EXPERTS)[2:]
    cache.add_distributions(text, np.array([12, 12]), np.ones(8), shares, rows)
    assert [set(np.flatnonzero(row)) for row in rows] == [{4, 5}, {4}]  # after b; after ab


@pytest.mark.parametrize("seed", range(3))
def test_the_longest_match_is_right_after_a_step_and_after_a_jump(seed):
    rng = random.Random(seed)
    lines = ["".join(rng.choices(["ab", "aab", "c"], k=n)) for n in (3, 0, 200, 9)]
    text = Corpus.encode(lines, "abc").text
    places = np.array([at for at in range(len(text) - 1) if rng.random() < 0.6])
    features, (priors, chances) = np.ones((len(places), 5)), np.zeros((2, len(places), 4))
    cache.observe(text, places, 0 * places, np.ones(4), features, priors, chances)
    prefixes = [line[:i] for line in lines for i in range(len(line) + 1)]
    for at, found in zip(places, features[:, -1] - 1, strict=True):
        seen = prefixes[at]
        earlier = [seen[:i] for i in range(max(len(seen) - cache.SPAN, 0), len(seen))]
        ends = [seen[-n:] for n in range(1, min(len(seen), cache.MATCH) + 1)]
        assert found == sum(any(each.endswith(end) for each in earlier) for end in ends)


def test_the_gate_follows_the_slope_of_its_loss():
    rng = np.random.default_rng(0)
    seen = Evidence(
        rng.random((9, 3)), rng.integers(4, size=(9, 2), dtype=np.int32), *rng.random((2, 9, 5)), 4
    )
    net = Gate(*(rng.normal(0, 0.3, part.shape) for part in Gate.neutral(seen, 0)._parameters))
    for name, slope in zip(vars(net), net._gradients(seen), strict=True):
        step = 1e-6 * rng.normal(size=slope.shape)
        up, down = (replace(net, **{name: getattr(net, name) + s}) for s in (step, -step))
        change = np.log(down.probabilities(seen) / up.probabilities(seen)).sum() / 2
        assert change == pytest.approx((slope * step).sum(), rel=1e-3)


def test_a_minibatch_has_whole_rows_from_every_part_in_proportion():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 3)) * [1e-6, 1, 1e3]
    keys, (priors, chances) = np.arange(400, dtype=np.int32)[:, None], rng.random((2, 400, 5))
    parts = [
        Evidence(features[rows], keys[rows], priors[rows], chances[rows], 400)
        for rows in (slice(100), slice(100, None))
    ]
    drawn = []
    for batch in islice(_minibatches(parts, 0), 40):
        rows = batch.keys[:, 0].copy()
        assert np.array_equal(batch.features, features[rows].astype(np.float16))
        assert np.array_equal(batch.priors, priors[rows].astype(np.float32))
        assert np.array_equal(batch.chances, chances[rows].astype(np.float32))
        assert np.mean(rows < 100) == pytest.approx(0.25, abs=0.03)
        drawn += rows.tolist()
    assert set(drawn) == set(range(400))


@pytest.fixture(scope="module", params=[*KINDS, "hmm", "both"])
def model(request):
    learn = partial(hankelspan.learn, sentences(120), max_length=4)
    if request.param != "both":
        return learn(hmm=True, states=4) if request.param == "hmm" else learn(kind=request.param)
    blend, other = learn(kind="blend")._saved, learn(kind="automaton")._learned.predictor
    both = replace(blend.learned.predictor, automaton=other, share=0.3)
    return hankelspan.Model(replace(blend, learned=replace(blend.learned, predictor=both)))


LINES = st.lists(st.text("the cadog", max_size=12), min_size=1, max_size=4)


@settings(max_examples=15)
@given(lines=LINES, repeats=st.sampled_from([1, 1, 30]))
def test_every_kind_predicts_what_it_scores_alone_and_in_a_batch(model, lines, repeats):
    line, outcomes = lines[0] * repeats, [*model.alphabet, None]
    rows = model.predict_proba([line[:i] for i in range(len(line) + 1)])
    came = rows[np.arange(len(rows)), [outcomes.index(s) for s in [*line, None]]]
    np.testing.assert_allclose(rows.sum(axis=1), 1, atol=1e-9)
    np.testing.assert_allclose(model.score_symbols([line])[0], np.log(came), atol=1e-8)
    batch = [*lines, line + "?", line]
    alone = [model.score([each])[0] for each in batch]
    np.testing.assert_allclose(model.score(batch), alone, rtol=1e-10)


def test_every_kind_advances_as_it_predicts(model):
    line, predictor = " ".join(sentences(16, 5)), model._learned.predictor
    memory, symbols = predictor.begin(1), Corpus.encode([line], model.alphabet).text[:-1]
    for symbol in symbols:
        memory, rows = predictor.advance(memory, np.array([symbol], np.int32))
    assert len(line) > experts.REACH
    np.testing.assert_allclose(rows, model.predict_proba([line]), atol=1e-9)


def words(count, seed):
    rng = np.random.default_rng(seed)
    return [[f"w{n}" for n in rng.zipf(1.3, 8)] for _ in range(count)]


def test_the_likeliest_outcome_is_found_without_whole_distributions(monkeypatch):
    monkeypatch.setattr(experts, "_FREQUENT", 3)
    corpus = [[*line, *line[:3]] for line in words(150, 0)]
    learned = hankelspan.learn(corpus, kind="blend", max_length=3)._learned
    text = learned.encode(corpus[:60]).text
    rows = np.concatenate(list(learned.predictor.distributions(text, np.ones(len(text) - 1, bool))))
    assert len(set(rows.argmax(axis=1))) > 10
    assert (learned.predictor.likeliest(text) == rows.argmax(axis=1)).all()


def test_auto_blends_text_and_beats_the_window_and_the_trigram():
    corpus, test = sentences(500), sentences(100, 1)
    blend, window = (hankelspan.learn(corpus, kind=k, max_length=6) for k in ("auto", "window"))
    found = blend.evaluate(test)
    assert blend.kind == "blend"
    assert found.bits_per_symbol < window.evaluate(test).bits_per_symbol
    assert found.bits_per_symbol < found.baselines["trigram"].bits_per_symbol


@pytest.mark.parametrize("corpus", [["ab"], [""], ["abc" * 300], words(40, 0), ["a"] * 300])
@pytest.mark.parametrize("kind", ["auto", "blend"])
def test_odd_corpora_give_a_model_that_prefers_them(corpus, kind):
    model = hankelspan.learn(corpus, kind=kind)
    sequence = corpus[0]
    assert model.predict_proba([sequence]).sum() == pytest.approx(1)
    if model.alphabet:
        uniform = -(len(sequence) + 1) * np.log(len(model.alphabet) + 1)
        assert model.score([sequence])[0] > 0.75 * uniform  # it saves a quarter of the bits
    else:
        assert model.score([sequence])[0] == pytest.approx(0)
    if sequence != sequence[::-1]:
        forwards, backwards = model.score([sequence, sequence[::-1]])
        assert forwards > backwards + 0.1


def test_a_blend_resumes_takes_more_data_and_is_saved_whole(cli, write):
    old, new = (write(f"{n}.txt", "\n".join(sentences(60, n)) + "\nq" * n) for n in (0, 1))
    flags = "--kind", "blend", "-T", 4, "--json"
    cli("learn", old, "-m", "m", "--store", "run", *flags)
    assert cli("resume", "run", "--json").json["tasks_run"] == 0
    assert cli("add", "run", new, "--json").json["model"]["kind"] == "blend"
    assert cli("verify", "run").code == cli("inspect", "m", "--plot", "m.png").code == 0
    whole = hankelspan.learn([old, new], kind="blend", max_length=4)
    np.testing.assert_allclose(hankelspan.load("m").score(new), whole.score(new), rtol=1e-6)


@pytest.mark.parametrize(
    ("how", "kept"),
    [
        ({"min_count": 40}, "a b"),
        ({"vocabulary": 1}, "a"),
        ({"vocabulary": ["c", "never"]}, "c never"),
        ({"vocabulary": ["b", "c"], "min_count": 40}, "b"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*are read as <unk>")
def test_symbols_outside_the_vocabulary_share_one_real_probability(how, kept):
    corpus = [["a", "a", "b", f"rare{n}"] for n in range(60)] + [["c"]] * 20
    model = hankelspan.learn(corpus, max_length=3, **how)
    assert model.alphabet == ["<unk>", *kept.split()]
    chance = model.predict_proba([["a", "a", "b"]])[0, 0]
    assert model.score_symbols([["a", "a", "b", "new"]])[0][3] == pytest.approx(np.log(chance))
    assert chance > 0.5


def test_the_vocabulary_flags(cli, write):
    corpus, listed = write("c.txt", "a b c\n\na b\n" * 40), write("v.txt", "b\r\n\r\nc\r\n")
    learn = "learn", corpus, "-m", "m", "--overwrite", "--format", "tokens", "-T", 2
    assert "1 of 3 distinct symbols, 40.0%" in cli(*learn, "--vocabulary", listed).err
    assert hankelspan.load("m").alphabet == ["<unk>", "b", "c"]
    found = cli(*learn, "--vocabulary", 2, "--keep-blank", "--json").json["corpus"]
    assert (found["sequences"], found["alphabet"]) == (120, 3)
    cli(*learn, "--vocabulary", "lost.txt").refused("lost.txt", "does not exist")
    cli(*learn, "--min-count", 0).refused("--min-count", "at least 1")


def test_folds_are_runs_of_neighbours_unless_the_sequences_are_sorted():
    lines = [f"{random.Random(n).choice('abcdef')}{n:03}" for n in range(800)]

    def neighbours(own):
        corpus = Corpus.encode(own, sorted(set("".join(own))))
        held = heldout.split_fold(corpus, 3, 10)[1].text[1:].reshape(-1, 5)
        places = [corpus.text[1:].reshape(-1, 5).tolist().index(row) for row in held.tolist()]
        return np.mean(np.diff(places) == 1)

    assert neighbours(lines) > 0.8
    assert neighbours(sorted(lines)) < 0.25


def test_the_fewest_states_that_are_not_measurably_worse_are_taken():
    rng = np.random.default_rng(0)
    truth, noise = rng.uniform(0.2, 0.8, 6400), rng.normal(0, 0.05, 6400)
    losses = {2: 0.02, 3: 0.0002, 14: 0}
    tried = [
        Candidate("automaton", 5, n, []).scored(
            truth * np.exp((noise - noise.mean()) * (n < 14) - loss)
        )
        for n, loss in losses.items()
    ]
    assert simplest(tried).states == 3


def test_a_three_state_source_gets_few_states():
    rng, lines = np.random.default_rng(1), []
    emits = rng.dirichlet([0.5] * 5, 3) * 0.85
    for _ in range(9000):
        state, line = 0, ""
        while (symbol := np.searchsorted(np.cumsum(emits[state]), rng.random())) < 5:
            state, line = (state + symbol + 1) % 3, line + "abcde"[symbol]
        lines.append(line)
    model = hankelspan.learn(lines, kind="automaton")
    assert model.states <= 6  # the two marks take states


def test_an_automaton_that_nearly_wins_stays_beside_the_blend(tmp_path, monkeypatch):
    monkeypatch.setattr(blending, "_NEARLY", 10)
    corpus, test = [f"{line} {line}" for line in sentences(150)], sentences(20, 1)
    hankelspan.learn(corpus, max_length=5).save(tmp_path / "m")
    model = hankelspan.load(tmp_path / "m")
    both, text = model._learned.predictor, model._learned.encode(test).text
    parts = replace(both, automaton=None).probabilities(text), both.automaton.probabilities(text)
    assert model.kind == "blend"
    assert model.to_automaton().states == both.automaton.states > 1
    assert model.score(test).sum() == pytest.approx(
        np.log(np.average(parts, axis=0, weights=[1 - both.share, both.share])).sum()
    )


def test_no_length_is_proposed_that_could_find_no_repeat():
    def length(new):
        return Blend.propose(
            CorpusProfile("substring", None, np.cumsum([1, *new]), 20, size=1000), False
        )

    assert length([500, 950, 900, 850, 790, 750, 700, 650, 600, 550, 500, 450]) == [3]
    assert length([30, 100, 200, 300, 400, 500, 550, 600, 620, 640, 650, 660]) == [12]


def test_a_large_corpus_gets_the_longest_blend_whose_strings_fit(monkeypatch):
    for name, value in {"SEARCH_SYMBOLS": 500, "_STRINGS": 4000, "_GROWTH": 0}.items():
        monkeypatch.setattr(designs, name, value)
    monkeypatch.setattr(heldout, "ENOUGH", 500)
    lines = sentences(400)
    length, marked = hankelspan.learn(lines, kind="blend").max_length, [f"^{s}$" for s in lines]
    strings = {s[i : i + n] for s in marked for n in range(length + 2) for i in range(len(s))}
    assert sum(len(string) <= length for string in strings) <= 4000 < len(strings)
