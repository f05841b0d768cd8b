"""Which Hankel matrix is meant."""

from dataclasses import dataclass, replace

UNLIMITED = 2**31 - 1  # the largest int32, which stands for no limit


@dataclass(frozen=True)
class HankelSpec:
    """H[p, s] = f(ps) for a statistic f that is zero past `max_length`, with |p|, |s| ≤ `side`.

    The four statistics differ only in whether an occurrence has to touch each end of its sequence.
    """

    statistic: str
    max_length: int = UNLIMITED
    side: int = UNLIMITED

    @property
    def at_start(self) -> bool:
        """Whether an occurrence has to begin its sequence."""
        return self.statistic in ("string", "prefix")

    @property
    def at_end(self) -> bool:
        return self.statistic in ("string", "suffix")

    def reversed(self) -> "HankelSpec":
        """On the reversed corpus, this gives the transpose, with every string reversed."""
        mirror = {"prefix": "suffix", "suffix": "prefix"}
        return replace(self, statistic=mirror.get(self.statistic, self.statistic))
