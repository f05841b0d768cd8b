"""The options of `distill`."""

from collections import Counter
from dataclasses import dataclass
from numbers import Real

from hankelspan import limits
from hankelspan.errors import InputError, option
from hankelspan.options.declaration import (
    Options,
    declare,
    declare_seed,
    require_whole,
)

LEAST_BUDGET = 20


@dataclass(frozen=True)
class DistillOptions(Options):
    """The options of `distill`. `function` is the queried function's name, which is all that a
    store knows of it."""

    alphabet: list[str]
    budget: int = declare(500_000, "The most sequences to ask for.", least=1, most=10**9)
    states: int | None = declare(
        None, "The most states that the automaton may have.", least=1, most=limits.STATES
    )
    tolerance: float = declare(
        1e-9, "The relative error that is good enough. It is raised if the function is noisy."
    )
    sample_length: int = declare(
        40, "The longest random sequence. A query may join parts of two.", least=1, most=100_000
    )
    batch_size: int = declare(
        2000, "The most sequences in one call of the function.", least=1, most=10**9
    )
    seed: int = declare_seed()
    function: str = ""

    def __post_init__(self) -> None:
        """Check the alphabet, budget and tolerance, and convert floats such as 1e6 to ints."""
        if not 0 < len(self.alphabet) <= limits.ALPHABET:
            raise InputError(
                f"The alphabet has {len(self.alphabet):,} symbols; it needs from 1 to "
                f"{limits.ALPHABET:,}."
            )
        symbol, count = Counter(self.alphabet).most_common(1)[0]
        if count > 1:
            raise InputError(f"The alphabet has the symbol {symbol!r} {count} times; list it once.")
        for name in self._declared().keys() - {"tolerance"}:
            value = getattr(self, name)
            if isinstance(value, float) and value.is_integer():  # as in budget=1e6
                object.__setattr__(self, name, int(value))
        require_whole("budget", self.budget, LEAST_BUDGET + 2 * len(self.alphabet))
        super().__post_init__()
        if not (isinstance(self.tolerance, Real) and 0 < self.tolerance < 1):
            raise InputError(
                f"{option('tolerance')} is {self.tolerance!r}; it must be a relative error between "
                "0 and 1."
            )
