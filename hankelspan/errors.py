"""The errors and warnings that hankelspan raises on purpose."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class HankelspanError(Exception):
    """Base of the package's errors. The message gives the cause and what to change."""

    _with_flags: str | None = None  # the message as written, once the API has named parameters


class InputError(HankelspanError, ValueError):
    """A file, a value or a combination of options cannot be used. The command line exits 2."""


class CapacityError(InputError):
    """Work does not fit in a worker's memory or on the store's disk, so a run can go on with more.

    `memory_limit` is a worker's memory that would do.
    """

    memory_limit: str | None = None


class RunError(HankelspanError, RuntimeError):
    """A run could not finish; its finished work is kept. The command line exits 1."""


class DamageError(RunError):
    """Stored arrays are missing or do not match their checksum."""

    checkpoint: str | None = None

    @classmethod
    def of_checkpoint(cls, name: str) -> "DamageError":
        error = cls(f"The checkpoint {name} is missing or damaged: it fails its checksum.")
        error.checkpoint = name
        return error


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in the package this is."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("hankelspan."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


@contextmanager
def input_errors(name: str) -> Iterator[None]:
    """Turn a failure to read the file `name` into an `InputError`."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None
