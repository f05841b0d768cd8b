"""Which Hankel matrix is meant."""

from dataclasses import dataclass

UNLIMITED = 2**31 - 1


@dataclass(frozen=True)
class Hankel:
    """H[p, s] = f(ps) for a statistic f that is zero past `max_length`, with |p|, |s| ≤ `side`.

    The four statistics differ only in whether an occurrence has to touch each end of its sequence.
    """

    statistic: str
    max_length: int = UNLIMITED
    side: int = UNLIMITED

    def anchors(self, backward: bool) -> tuple[bool, bool]:
        """Whether an occurrence must (begin, finish) at a sequence's edge, in reading order."""
        start = self.statistic in ("string", "prefix")
        end = self.statistic in ("string", "suffix")
        return (end, start) if backward else (start, end)
