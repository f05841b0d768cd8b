"""The detector's false-alarm rate on fresh sequences, against the rate that was asked for."""

from collections.abc import Callable

import numpy as np

import hankelspan
from benchmarks.bench import Bench, table

Stream = Callable[[np.random.Generator, int], np.ndarray]
_RATE = 0.01
_LENGTH = 20
_ALLOWED = 1.5  # times the rate, from 1,000 sequences on


def _light(generator: np.random.Generator, size: int) -> np.ndarray:
    """A random walk on a ring of eight symbols."""
    return generator.choice(4, size, p=[0.2, 0.5, 0.2, 0.1]).cumsum() % 8


def _heavy(generator: np.random.Generator, size: int) -> np.ndarray:
    return generator.zipf(1.5, size)


def _windows(
    stream: Stream, generator: np.random.Generator, count: int, step: int
) -> list[list[str]]:
    symbols = stream(generator, count * step + _LENGTH).astype(str).tolist()
    return [symbols[start : start + _LENGTH] for start in step * generator.permutation(count)]


def _rates(
    stream: Stream, count: int, step: int, copies: int, runs: int, tests: int
) -> list[float]:
    rates = []
    for seed in range(runs):
        generator = np.random.default_rng([seed, count, step, copies])
        train = _windows(stream, generator, count // copies, step) * copies
        detector = hankelspan.train_detector(train, false_alarms=_RATE, seed=seed)
        rates.append(detector.evaluate(_windows(stream, generator, tests, _LENGTH))["alarm_rate"])
    return rates


def calibration(bench: Bench) -> str:
    """Stops if a cell's mean is too high. A small run has too few runs to tell."""
    designs = {
        "independent": (_LENGTH, 1),
        "each twice": (_LENGTH, 2),
        "each five times": (_LENGTH, 5),
        "windows at step 10": (10, 1),
        "windows at step 1": (1, 1),
    }
    counts, effort = bench.pick((100, 1000, 10_000), (100,)), bench.pick((24, 5000), (1, 100))
    rows = []
    for tails, stream in {"light": _light, "heavy": _heavy}.items():
        for name, design in designs.items():
            cells = [_rates(stream, count, *design, *effort) for count in counts]
            rows.append([tails, name, *(f"{np.mean(c):.2%} ({max(c):.1%})" for c in cells)])
            for count, rates in zip(counts, cells, strict=True):
                if count >= 1000 and np.mean(rates) > _ALLOWED * _RATE:
                    raise SystemExit(f"Too many false alarms: {rows[-1]}")
    return table(["tails", "training data", *(f"{count:,} sequences" for count in counts)], rows)
