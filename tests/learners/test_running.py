"""The detector on cases that have not ended, on late steps, and on unclean training data."""

import numpy as np
import pandas as pd
import pytest

import hankelspan
from hankelspan.learners.detector.monitor import lifetime_values
from hankelspan.learners.detector.views import Views
from hankelspan.sequences.corpus import Corpus
from tests.learners.test_detector import READS, sessions, strings
from tests.logs import HOUR, case_of, orders


@pytest.fixture(scope="module")
def detector():
    return hankelspan.train_detector(sessions(600, 0))


@pytest.fixture(scope="module")
def timed():
    return hankelspan.train_detector(orders(600, 0))


def test_the_rate_holds_over_whole_lives_and_scores_never_fall():
    letters = "".join(letter * 2**n for n, letter in enumerate("abcdefg"))
    rate, fresh = 0.05, [each for each in strings(3000, 9, letters, 30) if each]
    model = hankelspan.train_detector(strings(1500, 0, letters, 30), false_alarms=rate)
    prefixes = [each[:length] for each in fresh for length in range(1, len(each) + 1)]
    scores = np.array([result["score"] for result in model.apply(prefixes, open=True)])
    lives = np.split(scores, np.cumsum(list(map(len, fresh)))[:-1])
    assert all((np.diff(life) >= 0).all() for life in lives)
    ever = np.mean([life.max() > model.describe()["open_threshold"] for life in lives])
    assert rate / 10 < ever <= rate and ever == model.evaluate(fresh, open=True)["alarm_rate"]


def test_first_halves_are_normal_only_when_open(detector):
    halves = [each[: len(each) // 2] for each in sessions(200, 1)]
    assert detector.evaluate(halves)["alarm_rate"] > 0.9
    assert detector.evaluate([*halves, []], open=True)["alarm_rate"] <= 0.01


@pytest.mark.parametrize(
    "line, position, reason",
    [
        ("login open sudo read read", 2, "an unseen symbol"),
        ("login read read", 1, None),
        (f"login open {READS} close close", 11, "counts that do not fit together"),
        (f"login open open {READS} close logout", 12, "counts that do not fit together"),
    ],
)
def test_an_alarm_names_the_event_that_raised_it(detector, line, position, reason):
    symbols = line.split()
    before, at, later = detector.apply(
        [symbols[:position], symbols[: position + 1], symbols], open=True
    )
    assert not before["anomalous"] and at["position"] == later["position"] == position
    assert reason in (None, at["reason"])


def test_the_running_measures_are_those_of_the_ngram_model_and_of_plain_counting():
    known, tried = strings(200, 0), strings(30, 1)
    views = Views.fit(Corpus.encode(known, "abc"), 0, running=True)
    values = lifetime_values(views, Corpus.encode(tried, "abc"))
    for string, row in zip(tried, values, strict=True):
        surprisals = views.order.surprisals(Corpus.encode([string], "abc").text)
        stretches = np.convolve(surprisals[:, 1:].mean(axis=1), np.ones(8))[: len(string)]
        assert row[:2] == pytest.approx(
            [max(x, default=0) for x in (surprisals[:-1, -1], stretches)], 1e-5
        )

    def signs(string):
        for n, symbol in enumerate(string + "$"):
            counts = [string[:n].count(letter) for letter in "$abc"]
            yield symbol, np.sign(np.subtract.outer(counts, counts))

    seen = [step for string in known for step in signs(string)]
    for string, value in zip(tried, values[:, 2], strict=True):
        surprisals = []
        for symbol, own in signs(string):
            alike = np.array([other == own for before, other in seen if before == symbol])
            surprisals.append(np.log((len(alike) + 1) / (alike.sum(axis=0).min() + 0.5)))
        assert value == pytest.approx(max(surprisals[:-1], default=0))


@pytest.mark.parametrize("open", [False, True])
def test_a_hundredfold_wait_is_an_alarm_that_names_its_step(timed, open):
    cases = [
        case_of("on time", ("order", 0), ("check", 1.5), ("ship", 12.5)),
        case_of("late", ("order", 0), ("check", 150), ("ship", 161)),
        case_of("usual only if held", ("order", 0), ("check", 1.5), ("ship", 43.5)),
    ]
    normal, late, unheld = timed.apply(pd.concat(cases), open=open)
    assert not normal["anomalous"] and (late["reason"], late["position"]) == ("a late step", 1)
    assert late["wait_seconds"] == 150 * HOUR
    assert late["usual_seconds"] == pytest.approx(1.5 * HOUR, rel=0.1)
    assert (unheld["reason"], unheld["position"]) == ("a late step", 2)
    assert timed.evaluate(orders(3000, 1), open=open)["alarm_rate"] <= 0.015
    assert not timed.apply([["order", "check", "ship"]], open=open)[0]["anomalous"]


def test_anomalies_in_the_training_data_are_not_learnt():
    odd = [["login", "logout"]] * 4 + [f"login open {READS} sudo close logout".split()] * 4
    model = hankelspan.train_detector(sessions(2000, 0) + odd)
    assert model.describe()["outliers"] == len(odd)
    assert all(result["anomalous"] for result in model.apply(odd) + model.apply(odd, open=True))
    assert model.evaluate(sessions(3000, 1))["alarm_rate"] <= 0.01


def test_a_rare_type_that_would_take_the_false_alarms_stays_normal():
    rare = [["login", "logout"]] * 30
    model = hankelspan.train_detector(sessions(2000, 0) + rare)
    assert model.describe()["outliers"] == 0 and not model.apply(rare)[0]["anomalous"]
