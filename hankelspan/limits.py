"""The stated limits, and the refusal of work that would not fit in memory."""

from hankelspan.errors import InputError

ALPHABET = 1_000_000
SEQUENCE_LENGTH = 50_000_000
CORPUS_SYMBOLS = 2_000_000_000  # positions and counts are 32-bit
MAX_LENGTH = 512
STATES = 10_000


def gigabytes(size: float) -> str:
    """A byte count as people read it."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, size > 0):,.0f} MB"


def require_memory(needed: float, available: float, work: str, remedy: str) -> None:
    """Refuse `work` before it starts if it needs more bytes than are available."""
    if needed > available:
        raise InputError(
            f"{work} needs about {gigabytes(needed)} of memory, and a worker can spare "
            f"{gigabytes(available)}. {remedy}, or raise --memory-limit."
        )
