"""Time in event logs: the remaining time of a case, late steps, and drift."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency
from sklearn.ensemble import HistGradientBoostingRegressor

import hankelspan
from benchmarks.bench import Bench, table
from benchmarks.processes import LOGS

_DAY = 86_400
_COLUMNS = ["case", "activity", "timestamp"]
_HALVINGS = 40


def _logs(bench: Bench) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each log's events, with the seconds that have elapsed, that remain, and since the last."""
    for name in bench.pick(LOGS, LOGS[:1]):
        log = pd.read_csv(bench.data / "eventlogs" / f"{name}.csv.gz", parse_dates=["timestamp"])
        log = log[log.case.isin(log.case.unique()[:: bench.pick(1, 30)])].copy()
        seconds = (log.timestamp - log.timestamp.min()).dt.total_seconds()
        by_case = seconds.groupby(log.case)
        log["elapsed"] = seconds - by_case.transform("first")
        log["remaining"] = by_case.transform("last") - seconds
        log["gap"] = by_case.diff().fillna(0)
        log["step"] = by_case.cumcount()
        log["running"] = log.step < by_case.transform("size") - 1
        yield name, log


def _prefixes(log: pd.DataFrame) -> pd.DataFrame:
    """A log with a case for each proper prefix, named by the row at which it ends."""
    ends = log.loc[log.running, ["case", "step"]].reset_index(names="prefix")
    rows = ends.merge(log, on="case", suffixes=("_last", ""))
    rows = rows[rows.step <= rows.step_last]
    return rows.assign(case=rows.prefix)[_COLUMNS]


def remaining_time(bench: Bench) -> str:
    """All train on `train` and `val`."""
    rows = []
    for name, log in _logs(bench):
        is_test = log.split == "test"
        train, test = log[~is_test & log.running], log[is_test & log.running]
        model = hankelspan.learn(log.loc[~is_test, _COLUMNS])
        prefixes = _prefixes(log[is_test])
        own, blind = (
            model.predict(prefixes[columns], as_frame=True).loc[test.index]
            for columns in (_COLUMNS, _COLUMNS[:2])
        )
        counts = pd.get_dummies(log.activity, dtype=int).groupby(log.case).cumsum()
        features = pd.concat([counts, log[["elapsed", "gap"]]], axis=1)
        boosting = HistGradientBoostingRegressor(loss="absolute_error", random_state=0)
        boosting.fit(features.loc[train.index], train.remaining)
        forecasts = {
            "`predict`": own.remaining_seconds,
            "the same, given no times": blind.remaining_seconds,
            "boosting": boosting.predict(features.loc[test.index]),
            "the training median": train.remaining.median(),
        }
        intervals = [own.remaining_interval, blind.remaining_interval, None, None]
        for (method, forecast), interval in zip(forecasts.items(), intervals, strict=True):
            rows.append(
                [name, method, f"{(forecast - test.remaining).abs().mean() / _DAY:.3f}", ""]
            )
            if interval is not None:
                low, high = np.transpose(interval.tolist())
                rows[-1][-1] = f"{test.remaining.between(low, high).mean():.1%}"
    return table(["log", "method", "mean absolute error, days", "80% interval holds"], rows)


def late_steps(bench: Bench) -> str:
    """A random fifth of the cases is tested: as they are, and with one wait made longer."""
    rows = []
    for name, log in _logs(bench):
        generator = np.random.default_rng(0)
        is_test = log.case.isin(generator.permutation(log.case.unique())[::5])
        model = hankelspan.train_detector(log.loc[~is_test, _COLUMNS])
        test = log[is_test & (log.groupby("case").gap.transform("max") > 0)]
        longest = test.groupby("case").gap.transform("max")
        drawn = test[test.gap > 0].groupby("case").sample(random_state=0).index
        delays = {
            "none": 0 * test.gap,
            "the longest wait × 100": 99 * test.gap * (test.gap == longest),
            "a random wait × 100": 99 * test.gap * test.index.isin(drawn),
            "the last event ten years late": 3652.0 * _DAY * ~test.running,
        }
        for change, delay in delays.items():
            later = test.timestamp + pd.to_timedelta(delay.groupby(test.case).cumsum(), "s")
            changed = test.assign(timestamp=later)[_COLUMNS]
            rates = (model.evaluate(changed, open=each)["alarm_rate"] for each in (False, True))
            rows.append([name, change, *(f"{rate:.1%}" for rate in rates)])
    return table(["log", "change", "alarms", "with `--open`"], rows)


def _chi_squared(first: list[list[str]], second: list[list[str]]) -> float:
    """The p-value of Pearson's test on the two sides' counts of transitions."""
    counts = [
        pd.Series([pair for case in side for pair in zip(["", *case], [*case, ""], strict=True)])
        for side in (first, second)
    ]
    both = pd.concat([each.value_counts() for each in counts], axis=1).fillna(0)
    return float(chi2_contingency(both).pvalue)


def drift(bench: Bench) -> str:
    """The dropped activities are those in at least a twentieth of the cases, in turn."""
    rows, halvings = [], bench.pick(_HALVINGS, 1)
    for name, log in _logs(bench):
        cases = log.groupby("case", sort=False).activity.agg(list).tolist()
        shares = log.groupby("activity").case.nunique() / len(cases)
        common = shares.index[shares >= 0.05]
        found: dict[str, list[list[float]]] = {"`compare`": [], "χ² on transition counts": []}
        for halving in range(halvings):
            order = np.random.default_rng(halving).permutation(len(cases))
            first, second = ([cases[i] for i in order[side::2]] for side in (0, 1))
            gone = common[halving % len(common)]
            thinned = [[s for s in case if s != gone or i % 2] for i, case in enumerate(second)]
            own = [hankelspan.compare(first, other).p_value for other in (second, thinned)]
            peer = [_chi_squared(first, other) for other in (second, thinned)]
            for values, figures in zip(found.values(), (own, peer), strict=True):
                values.append(figures)
        for method, values in found.items():
            same, changed = np.transpose(values)
            rows.append([name, method, int((same < 0.05).sum()), int((changed < 0.01).sum())])
    header = f"of {halvings} halvings, under 0.05", "with an activity dropped, under 0.01"
    return table(["log", "test", *header], rows)
