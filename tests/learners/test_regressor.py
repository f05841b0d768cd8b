from itertools import product

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import hankelspan
from hankelspan import Automaton, InputError, train_regressor
from hankelspan.automata.operators import Operators
from hankelspan.learners.regressor import descent, newton
from hankelspan.learners.regressor.completion import CompletionBlock
from hankelspan.learners.regressor.fits import RegressionData
from hankelspan.sequences.corpus import Corpus


def strings(count, alphabet, shortest, longest, seed=0):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(shortest, longest + 1, count)
    return ["".join(rng.choice(list(alphabet), length)) for length in lengths]


def random_automaton(kind, alphabet, states):
    rng, shape = np.random.default_rng(1), (len(alphabet), states, states)
    if kind == "signed":
        matrices, final = rng.normal(0, states**-0.5, shape), rng.normal(size=states)
    else:
        matrices, final = rng.random(shape), rng.random(states)
        totals = matrices.sum((0, 2)) + final
        matrices, final = matrices / totals[:, None], final / totals
    return Automaton(rng.random(states), dict(zip(alphabet, matrices, strict=True)), final)


def values(model, sequences):
    return np.array([result["value"] for result in model.apply(sequences)])


def motif(string):
    return 2 * string.count("ab") + string.count("cc") - len(string) / 4


@pytest.fixture(scope="module")
def noisy():
    """Over too many symbols for Levenberg-Marquardt, far from 0, and with noise of 0.3."""
    letters = "abc" * 60 + "".join(map(chr, range(0x4E00, 0x4EC8)))
    sequences = strings(1500, letters, 5, 15)
    noise = np.random.default_rng(0).normal(0, 0.3, len(sequences))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(descent, "_MAX_WORK", 1e8)
        model = train_regressor(sequences, 1e6 + noise + [motif(s) for s in sequences])
    return model, strings(300, letters, 5, 15, seed=1)


@pytest.mark.parametrize("kind", ["signed", "stochastic"])
def test_a_small_automaton_is_recovered(kind):
    source = random_automaton(kind, "abc", 5)
    short, long = strings(2000, "abc", 1, 10), strings(200, "abc", 15, 25)
    model = train_regressor(short, [source.weight(s) for s in short])
    assert r2_score([source.weight(s) for s in long], values(model, long)) > 0.99999
    assert model.to_automaton().states == model.describe()["states"] <= 6


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e7)])
def test_the_scale_and_the_offset_of_labels_do_not_matter(scale, offset):
    short, long = strings(1000, "abc", 2, 9), strings(50, "abc", 20, 30)
    model = train_regressor(short, [offset + scale * motif(s) for s in short])
    predicted = (values(model, long) - offset) / scale
    assert predicted == pytest.approx([motif(s) for s in long], abs=1e-3)


def test_completion_fills_in_unlabelled_entries():
    source = random_automaton("signed", "ab", 2)
    every = ["".join(s) for length in range(8) for s in product("ab", repeat=length)]
    known = [
        s for s in every if len(s) < 3 or np.random.default_rng(list(s.encode())).random() < 0.7
    ]
    labels = [source.weight(s) for s in known]
    model = train_regressor(known * 6, labels * 6, method="completion")
    rest = sorted(set(every) - set(known))
    assert model.describe()["method"] == "completion"
    assert r2_score([source.weight(s) for s in rest], values(model, rest)) > 0.999


def test_a_completed_block_is_hankel_and_of_lower_norm_than_zeros_give():
    sequences = sorted(set(strings(40, "ab", 0, 5)))
    labels = np.array([0.9 ** len(s) * (1 + s.count("a")) for s in sequences])
    block = CompletionBlock.from_data(RegressionData(Corpus.encode(sequences, "ab"), labels), 7)
    *_, completed = block.completions()
    for string in np.unique(block.strings):
        assert np.ptp(completed[block.strings == string]) == 0
    known, filled = block.counts[block.strings] > 0, block.means[block.strings]
    assert completed[known] == pytest.approx(filled[known], abs=1e-2)
    norms = [np.linalg.norm(each.reshape(-1, 7), "nuc") for each in (completed, filled)]
    assert norms[0] < 0.8 * norms[1]


def test_completion_says_when_the_sequences_are_too_long():
    sequences = strings(60, "abcd", 20, 30)
    with pytest.warns(UserWarning, match='Only 0 of 60.*method="direct"'):
        train_regressor(sequences, list(map(motif, sequences)), method="completion")


def test_derivatives_match_finite_differences():
    rng, corpus = np.random.default_rng(0), Corpus.encode(["", "a", "abba"], "ab")
    operators = Operators(rng.normal(size=3), rng.normal(size=(2, 3, 3)), rng.normal(size=3))
    rows, _, _ = newton._derivatives(corpus.text, corpus.bounds, *operators.arrays)
    weights = np.concatenate([*(part.ravel() for part in operators.arrays), [0]])
    for place, step in enumerate(1e-6 * np.eye(len(weights))[:-1]):
        up, down = (newton._unpack(weights + s, (2, 3, 3)).predict(corpus) for s in (step, -step))
        assert rows[:, place] == pytest.approx((up - down) / 2e-6, abs=1e-6)


def test_noisy_labels_over_a_large_alphabet(noisy):
    model, sequences = noisy
    truth, predicted = 1e6 + np.array([motif(s) for s in sequences]), values(model, sequences)
    measured = model.evaluate(sequences, truth)
    assert measured["r2"] == pytest.approx(r2_score(truth, predicted)) and measured["r2"] > 0.8
    assert measured["rmse"] == pytest.approx(root_mean_squared_error(truth, predicted))
    assert measured["mae"] == pytest.approx(mean_absolute_error(truth, predicted))


def test_the_automaton_and_the_saved_model_give_the_predictions(noisy, tmp_path):
    model, sequences = noisy
    automaton, predicted = model.to_automaton(), values(model, sequences)
    assert model.describe()["automata"] > 1
    assert [automaton.weight(s) for s in sequences] == pytest.approx(predicted, abs=1e-7, rel=0)
    model.save(tmp_path / "model")
    assert (values(hankelspan.load(tmp_path / "model"), sequences) == predicted).all()


def test_an_unseen_symbol_counts_as_an_average_one():
    sequences = strings(100, "aab", 1, 9)
    model = train_regressor(sequences, [s.count("a") + 4 * s.count("b") for s in sequences])
    text = "".join(sequences)
    with pytest.warns(UserWarning, match="unseen"):
        (predicted,) = values(model, ["abab?"])
    assert predicted == pytest.approx(10 + 1 + 3 * text.count("b") / len(text))


def test_an_overflow_is_null_and_gets_a_note():
    sequences = strings(1000, "ab", 0, 8)
    model = train_regressor(sequences, [3.0 ** s.count("a") for s in sequences])
    with pytest.warns(UserWarning, match="overflow"):
        assert model.apply(["a" * 2000]) == [{"value": None}]


def test_states_are_bounded_on_request():
    source, sequences = random_automaton("signed", "ab", 4), strings(1000, "ab", 1, 9)
    labels = [source.weight(s) for s in sequences]
    for states in (1, 2, 4):
        model = train_regressor(sequences, labels, states=states, method="direct")
        assert model.to_automaton().states <= states
    assert model.to_automaton().equivalent(source, 1e-6)


def test_validation_data_is_not_learnt_from():
    sequences = strings(1000, "ab", 1, 6)
    validation = [("abz", 1.0), ("bba", 1.0), ("aaab", 3.0)]
    labels = [s.count("a") for s in sequences]
    model = train_regressor(sequences, labels, validation=validation, states=2)
    with pytest.warns(UserWarning, match="unseen"):
        values(model, ["z"])
    assert sorted(model.to_automaton().alphabet) == ["a", "b"]


def test_next_to_no_examples():
    with pytest.warns(UserWarning, match="Every label is 7"):
        assert values(train_regressor(["a", "bb", "ab"], [7, 7, 7]), ["bab"]) == pytest.approx(7)
    with pytest.warns(UserWarning, match="too few"):
        assert values(train_regressor(["ab", "ab"], [1, 3]), ["ab"]) == pytest.approx(2, abs=0.1)
    with pytest.raises(InputError):
        train_regressor(["ab"], [1])
