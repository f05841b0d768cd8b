"""The definition of a Hankel matrix: its statistic and its limits on length."""

from dataclasses import dataclass, replace

UNLIMITED = 2**31 - 1  # the largest int32, which stands for no limit


@dataclass(frozen=True)
class HankelSpec:
    """The definition of the Hankel matrix H[p, s] = f(ps).

    f counts the occurrences that `statistic` names, and is zero for strings longer than
    `max_length`. Prefixes and suffixes have at most `side` symbols. The four statistics differ only
    in which ends of its sequence an occurrence has to touch.
    """

    statistic: str
    max_length: int = UNLIMITED
    side: int = UNLIMITED

    @classmethod
    def of(cls, statistic: str, max_length: int | None) -> "HankelSpec":
        """Return the spec of a matrix of `statistic`; a `max_length` of None or 0 is no limit."""
        return cls(statistic, max_length or UNLIMITED)

    @property
    def at_start(self) -> bool:
        """Whether the statistic counts a string only where it begins a sequence."""
        return self.statistic in ("string", "prefix")

    @property
    def at_end(self) -> bool:
        """Whether the statistic counts a string only where it ends a sequence."""
        return self.statistic in ("string", "suffix")

    def reversed(self) -> "HankelSpec":
        """Return the spec whose matrix on the reversed corpus is Hᵀ, with every string reversed."""
        mirror = {"prefix": "suffix", "suffix": "prefix"}
        return replace(self, statistic=mirror.get(self.statistic, self.statistic))
