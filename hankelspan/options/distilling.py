"""What `distill` may ask of a function."""

from collections import Counter
from dataclasses import dataclass
from numbers import Integral, Real

from hankelspan import limits
from hankelspan.errors import InputError

LEAST_BUDGET = 20


@dataclass(frozen=True)
class DistillOptions:
    """`function` is the function's name, which is all that a store knows of it."""

    alphabet: list[str]
    budget: int = 500_000
    states: int | None = None
    tolerance: float = 1e-9
    sample_length: int = 40
    batch_size: int = 2000
    seed: int = 0
    function: str = ""

    def __post_init__(self) -> None:
        if not 0 < len(self.alphabet) <= limits.ALPHABET:
            raise InputError(
                f"The alphabet has {len(self.alphabet):,} symbols; it needs from 1 to "
                f"{limits.ALPHABET:,}."
            )
        symbol, count = Counter(self.alphabet).most_common(1)[0]
        if count > 1:
            raise InputError(f"The alphabet has the symbol {symbol!r} {count} times; list it once.")
        self._whole("budget", LEAST_BUDGET + 2 * len(self.alphabet), 10**9)
        self._whole("sample_length", 1, 100_000)
        self._whole("batch_size", 1, 10**9)
        self._whole("seed", 0, 2**32 - 1)
        if self.states is not None:
            self._whole("states", 1, limits.STATES)
        if not (isinstance(self.tolerance, Real) and 0 < self.tolerance < 1):
            raise InputError(
                f"tolerance is {self.tolerance!r}; it must be a relative error between 0 and 1."
            )

    def _whole(self, name: str, least: int, most: int) -> None:
        value = getattr(self, name)
        whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if not (whole and least <= int(value) <= most):
            raise InputError(
                f"{name} is {value!r}; it must be a whole number from {least:,} to {most:,}."
            )
        object.__setattr__(self, name, int(value))
