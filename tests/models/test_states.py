"""Stepping through a sequence, and state vectors as features."""

import dataclasses

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import hankelspan
from tests.helpers import refused
from tests.models.kinds import CORPUS, KINDS, model_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=15)
@given(st.text("aabbz", max_size=12), st.integers(0, 12))
@example("abbab" * 60, 280)
def test_stepping_equals_predict_proba(kind, sequence, cut):
    model = model_of(kind)
    rows = model.predict_proba([sequence[:n] for n in range(len(sequence) + 1)], verbatim=True)
    states = [model.start()]
    for symbol in sequence:
        states.append(states[-1].step(symbol))
    assert np.array([state.probabilities for state in states]) == pytest.approx(rows, rel=1e-5)
    direct, stepped = model.start(sequence[:cut]), states[min(cut, len(sequence))]
    assert direct.probabilities == pytest.approx(stepped.probabilities, rel=1e-9)
    assert direct.log_probability == pytest.approx(stepped.log_probability, rel=1e-5)
    score, total = model.score([sequence])[0], states[-1].step(None).log_probability
    assert total == pytest.approx(score, rel=1e-5) or ("z" in sequence and total > score)


@pytest.mark.parametrize("kind", KINDS)
def test_a_state_never_changes(kind):
    state = model_of(kind).start("ab")
    before, first = state.probabilities.copy(), state.step("a")
    state.step("b").step("b")
    assert state.probabilities.tolist() == before.tolist()
    assert state.step("a").probabilities.tolist() == first.probabilities.tolist()
    with pytest.raises(ValueError, match="read-only"):
        state.probabilities[0] = 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        state.log_probability = 0


def test_the_end_and_bad_symbols():
    state = model_of("window").start("a")
    end = state.step(None)
    assert (state.ended, end.ended, end.probabilities.tolist()) == (False, True, [0, 0, 0])
    with refused("has ended"):
        end.step("a")
    for wrong in (1.5, ["a"], True):
        with refused("a string or a whole number"):
            state.step(wrong)
    with pytest.warns(UserWarning, match=r"never seen in the prefix: \['z'\]"):
        model_of("window").start("az")


def test_words_numbers_and_a_vocabulary():
    corpus = [[1, 22], [1, 22, 22]] * 40 + [[1, 7], [1, 8]]
    model = hankelspan.learn(corpus, kind="window", max_length=3, min_count=2)
    for sequence in ([1, 22], [1, 99]):
        state = model.start().step(sequence[0]).step(np.int64(sequence[1]))
        assert state.step(None).log_probability == pytest.approx(model.score([sequence])[0])
    assert model.start("1 22").log_probability == model.start([1, 22]).log_probability


@pytest.mark.parametrize("kind", KINDS)
def test_features_are_the_mean_state_or_the_last(kind):
    model, sequences = model_of(kind), ["abb", "", "bzab", "a"]
    width = len(model.alphabet) + 1 if kind == "ngram" else model._learned.predictor.states
    means = model.transform(sequences)
    assert means.shape == (4, width)
    for sequence, mean in zip(sequences, means, strict=True):
        along = model.transform([sequence[:n] for n in range(len(sequence) + 1)], pooling="last")
        assert np.isfinite(along).all()
        assert mean == pytest.approx(along.mean(axis=0), abs=1e-9)
    assert not np.allclose(means[0], means[3])


def test_an_automatons_features_are_its_forward_vectors():
    model = model_of("refined")
    forward = model.to_automaton().forward("abb")
    assert model.transform(["abb"], pooling="last")[0] == pytest.approx(forward / forward.sum())
    with refused("must be one of mean, last"):
        model.transform(["a"], pooling="max")


def test_the_learner_is_a_transformer():
    learner = hankelspan.SpectralLearner(kind="automaton", max_length=7, states=8)
    labels = [sequence.startswith("b") for sequence in CORPUS]
    pipeline = make_pipeline(learner, LogisticRegression(C=1e4)).fit(iter(CORPUS), labels)
    assert pipeline.score(CORPUS, labels) == 1
    frame = learner.set_params(pooling="last").set_output(transform="pandas").transform(["ab"])
    assert list(frame) == [f"spectrallearner{n}" for n in range(learner.model_.states)]
    assert frame.to_numpy() == pytest.approx(learner.model_.transform(["ab"], pooling="last"))
    column = np.array([[0], [1], [1], [0], [1]])
    assert len(hankelspan.SpectralLearner().fit_transform(column, [3, 2])) == 2


def test_an_open_file_is_fitted_and_transformed_as_its_path_is(write):
    path = write("rows.jsonl", '["go", "stop"]\n\n["go", "go", "stop"]\n' * 20)
    learner = hankelspan.SpectralLearner(kind="window", max_length=3)
    with path.open() as file:
        features = learner.fit_transform(file)
    assert learner.model_.alphabet == ["go", "stop"]
    assert features.tolist() == learner.fit_transform(path).tolist()
