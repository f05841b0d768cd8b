"""A generated event log whose durations are known."""

import numpy as np
import pandas as pd

HOUR = 3600
START = pd.Timestamp("2024-03-14")


def orders(count, seed, first=0):
    """Orders are checked after 1 to 2 hours, and shipped 10 to 12 later; or 40 to 44 if held."""
    draw, rows = np.random.default_rng(seed), []
    for case in range(first, first + count):
        steps = [("order", 0, 0), ("check", 1, 2), ("ship", 10, 12)]
        if draw.random() < 0.3:
            steps[2:] = [("hold", 1, 2), ("ship", 40, 44)]
        seconds = case * HOUR
        for activity, low, high in steps:
            seconds += round(draw.uniform(low, high) * HOUR)
            rows.append((case, activity, START + pd.Timedelta(seconds=seconds)))
    log = pd.DataFrame(rows, columns=["case", "activity", "timestamp"])
    return log.sort_values("timestamp", kind="stable", ignore_index=True)


def case_of(name, *events):
    """A frame of one case, from pairs of an activity and its hour."""
    rows = [(name, activity, START + pd.Timedelta(hours=hour)) for activity, hour in events]
    return pd.DataFrame(rows, columns=["case", "activity", "timestamp"])
