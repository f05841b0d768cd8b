import re

import numpy as np
import pandas as pd
import pytest

import hankelspan
from hankelspan.models.timing.model import _assess
from hankelspan.models.timing.quantiles import _group_quantiles
from tests.logs import HOUR, START, case_of, orders

QUICK = {"kind": "window", "max_length": 3}
KEYS = ["remaining_seconds", "remaining_interval", "next_seconds"]
RUNNING = pd.concat(
    [
        case_of(1, ("order", 0)),
        case_of(2, ("order", 0), ("check", 1.5)),
        case_of(3, ("order", 0), ("check", 1.5), ("hold", 3)),
        case_of(4, ("order", 0), ("check", 1.5), ("ship", 12)),
    ]
)


@pytest.fixture(scope="module")
def model():
    return hankelspan.learn(orders(400, 0), **QUICK)


def forecasts(model, cases=RUNNING):
    return model.predict(cases, as_frame=True)[KEYS].to_numpy().tolist()


def test_the_remaining_time_is_the_median_of_the_source(model):
    found = model.predict(RUNNING, as_frame=True)
    assert (found.remaining_seconds / HOUR).tolist() == pytest.approx([13, 11.4, 42, 0], abs=0.8)
    assert (found.next_seconds / HOUR).tolist() == pytest.approx([1.5, 10.6, 42, 0], abs=0.8)
    assert np.array(found.remaining_interval[3]) / HOUR == pytest.approx([40.4, 43.6], abs=0.6)


def test_the_held_out_figures_agree_with_fresh_cases(model, tmp_path):
    fresh = orders(600, 1, first=400)
    steps, cases = fresh.groupby("case").cumcount(), fresh.groupby("case").timestamp
    errors, covered = [], []
    for length in (1, 2, 3):
        prefixes = fresh[(steps < length) & (cases.transform("size") > length)]
        truth = (cases.max() - prefixes.groupby("case").timestamp.max()).dropna().dt.total_seconds()
        found = model.predict(prefixes, as_frame=True).loc[truth.index]
        errors += (found.remaining_seconds - truth).abs().tolist()
        covered += truth.between(*np.transpose(found.remaining_interval.tolist())).tolist()
    model.save(tmp_path / "m")
    timing = hankelspan.inspect(tmp_path / "m")["timing"]
    held = timing["held_out"]
    assert abs(np.mean(errors) - held["model"]) < 3 * held["standard_error"]
    assert held["model"] < held["baseline"]
    assert 0.7 < np.mean(covered) < 0.86 and 0.65 < timing["coverage"] < 0.9
    assert forecasts(hankelspan.load(tmp_path / "m")) == forecasts(model)


def test_the_time_elapsed_counts_and_a_prefix_without_times_gets_a_forecast_too():
    """Every case is closed 100 hours after it began, whenever its middle step came."""
    middles = np.random.default_rng(0).uniform(1, 99, 300)
    log = [case_of(n, ("a", n), ("b", n + m), ("c", n + 100)) for n, m in enumerate(middles)]
    model = hankelspan.learn(pd.concat(log), **QUICK)
    asked = pd.concat([case_of(hour, ("a", 0), ("b", hour)) for hour in (20, 80)])
    assert [row[0] / HOUR for row in forecasts(model, asked)] == pytest.approx([80, 20], abs=5)
    (blind, _, _), empty = forecasts(model, [["a", "b"], []])
    assert blind / HOUR == pytest.approx(50, abs=15) and pd.isna(empty).all()


SPELLINGS = {
    "day first": lambda times: times.dt.strftime("%d.%m.%Y %H:%M:%S"),
    "month first": lambda times: times.dt.strftime("%m/%d/%Y %I:%M:%S %p"),
    "seconds": lambda times: (times - pd.Timestamp(0)) // pd.Timedelta(seconds=1),
    "milliseconds": lambda times: (times - pd.Timestamp(0)) // pd.Timedelta(milliseconds=1),
    "nanoseconds": lambda times: (times - pd.Timestamp(0)) // pd.Timedelta(nanoseconds=1),
    "digits": lambda times: times.dt.strftime("%Y%m%d%H%M%S"),
    "serial days": lambda times: (times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_any_spelling_of_the_times_gives_the_same_durations(model, spell, tmp_path):
    """The running cases are dated 3 and 4 April, which only the corpus shows the order of."""
    later = RUNNING.assign(timestamp=RUNNING.timestamp + pd.Timedelta(days=20, hours=22))
    for name, log in (("log.csv", orders(400, 0)), ("open.csv", later)):
        log.assign(timestamp=spell(log.timestamp)).to_csv(tmp_path / name, index=False)
    found = forecasts(hankelspan.learn(tmp_path / "log.csv", **QUICK), tmp_path / "open.csv")
    assert np.hstack([np.hstack(row) for row in found]) == pytest.approx(
        np.hstack([np.hstack(row) for row in forecasts(model)]), rel=0.02
    )


def test_dates_that_could_mean_two_durations_are_named(model, cli, write):
    text = "case,activity,timestamp\n" + "".join(
        f"c{n},order,01/02/2024\nc{n},check,02/02/2024\n" for n in range(50)
    )
    write("log.csv", text)
    learnt = cli("learn", "log.csv", "--model", "m", "--kind", "window", "--json").json
    assert learnt["model"]["timing"] is None
    assert "day-first or month-first" in learnt["corpus"]["skipped"][0]
    model.save("timed")
    cli("predict", "timed", "log.csv").refused("line 2", "--time-format")
    assert cli("score", "timed", "log.csv").code == 0
    settled = cli("predict", "timed", "log.csv", "--time-format", "%d/%m/%Y", "--json")
    assert settled.lines[0].keys() > set(KEYS)


def test_added_cases_count_and_cases_without_times_do_not(tmp_path):
    orders(100, 0).to_csv(tmp_path / "a.csv", index=False)
    orders(50, 1, first=100).to_csv(tmp_path / "b.csv", index=False)
    store, file = tmp_path / "store", tmp_path / "m"
    hankelspan.learn(tmp_path / "a.csv", store=store, output=file, time_column="timestamp", **QUICK)
    hankelspan.clean(store)
    counts = [hankelspan.inspect(file)["timing"]["cases"]]
    for more in (tmp_path / "b.csv", orders(20, 2, first=150), [["order", "check"]] * 5):
        hankelspan.add(store, more)
        counts.append(hankelspan.inspect(file)["timing"]["cases"])
    assert counts == [100, 150, 170, 170]


def test_the_same_events_at_other_times_are_not_taken_from_the_store(tmp_path):
    log = orders(100, 0)
    slower = log.assign(timestamp=START + 2 * (log.timestamp - START))
    quick, slow = (hankelspan.learn(each, store=tmp_path / "s", **QUICK) for each in (log, slower))
    first = RUNNING[:1]
    assert forecasts(slow, first)[0][0] == pytest.approx(2 * forecasts(quick, first)[0][0])


def test_a_model_without_times_adds_no_keys():
    for log in (orders(60, 0)[["case", "activity"]], orders(60, 0).assign(timestamp=START)):
        line = next(hankelspan.learn(log, **QUICK).iter_predictions(RUNNING))
        assert line.keys() == {"line", "id", "symbols", "probabilities"}


@pytest.mark.parametrize("options", [QUICK, {"kind": "automaton", "states": 6, "refine": True}])
def test_a_drawing_has_the_median_wait_of_each_edge(options, tmp_path):
    hankelspan.learn(orders(400, 0), **options).draw(tmp_path / "m.dot")
    text = (tmp_path / "m.dot").read_text()
    waits = re.findall(r"(\w+): [\d.]+ \((\d+) (\w+)\)", text)
    hours = {(name, round(int(n) / {"min": 60, "h": 1, "days": 1 / 24}[u])) for name, n, u in waits}
    assert ("ship", 11) in hours
    assert options != QUICK or re.search(r"ship: [\d.]+ \(1\.[78] days\)", text)  # after a hold
    assert re.search(r"order: [\d.]+\"", text)  # a first event has no wait


def test_weighted_quantiles_are_numpys():
    draw = np.random.default_rng(0)
    groups, values, weights = (
        draw.integers(5, size=200),
        np.sort(draw.random(200)),
        draw.random(200),
    )
    levels = 0.1, 0.5, 0.9
    for group, found in zip(*_group_quantiles(groups, values, weights, levels), strict=True):
        own = groups == group
        expected = np.quantile(values[own], levels, method="inverted_cdf", weights=weights[own])
        assert found.tolist() == expected.tolist()


def test_the_coverage_is_that_of_the_forecast_that_is_kept():
    truth, cases = np.arange(100.0), np.arange(100)
    far_off = np.tile([500.0, 600, 700, 1], (100, 1))
    _, coverage, median_wins = _assess(far_off, np.array([10, 50, 89]), truth, cases)
    assert median_wins and coverage == 0.8
