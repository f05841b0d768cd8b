"""The errors that hankelspan raises on purpose, and how they name options.

A message names an option with `option`, which leaves a marker in the text. The marker survives a
worker's connection and a checkpoint, and each front end spells it: as a flag, or as a parameter.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

_JSON = r'null|true|false|0|-?[1-9][0-9]{0,20}|"(?:[ !#-\[\]-~]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"'
_MARKER = re.compile(rf"\ufdd0([\w.]+)=({_JSON})\ufdd1")  # Unicode keeps both for internal use
_IRREGULAR_FLAGS = {"Cluster.kind": "cluster", "Cluster.directives": "directive"}


def option(name: str, value: object = None) -> str:
    """Return a marker that names an option, and perhaps a value of it, inside a message.

    `name` is the Python parameter, or `Cluster.FIELD`.
    """
    plain = value if value is None or isinstance(value, int) else str(value)
    return f"\ufdd0{name}={json.dumps(plain)}\ufdd1"


def flag_name(name: str) -> str:
    """Return an option's flag: `max_length` gives `--max-length`."""
    return "--" + _IRREGULAR_FLAGS.get(name, name.rpartition(".")[2].replace("_", "-"))


def as_flags(message: str) -> str:
    """Spell a message's options for the command line, as in `--kind window`.

    Each marker left by `option` is replaced. A value of True gives the bare flag, and False its
    `--no-` form.
    """

    def spell(marker: re.Match[str]) -> str:
        """Render a matched option placeholder as a flag, such as `--kind window`."""
        flag, value = flag_name(marker[1]), json.loads(marker[2])
        if value is False:
            return flag.replace("--", "--no-")
        return flag if value is None or value is True else f"{flag} {value}"

    return _MARKER.sub(spell, message)


def as_parameters(message: str) -> str:
    """Replace each option placeholder in `message` by its Python form, such as `kind="window"`."""

    def spell(marker: re.Match[str]) -> str:
        """Render a matched option placeholder as a Python argument, such as `kind="window"`."""
        name, value = marker[1], json.loads(marker[2])
        if value is None:
            return name
        return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"

    return _MARKER.sub(spell, message)


class HankelspanError(Exception):
    """Base of the package's errors. The message gives the cause and what to change."""

    def __init__(self, *args: object) -> None:
        """Render the message's option placeholders as Python parameters, and keep the original.

        `message_of` returns that original.
        """
        super().__init__(*(as_parameters(arg) if isinstance(arg, str) else arg for arg in args))
        self._marked = str(args[0]) if args else ""


def message_of(error: BaseException) -> str:
    """Return an error's message, with the placeholders for option names from `option` intact.

    `as_flags` or `as_parameters` can then render it, or another error can quote it.
    """
    return error._marked if isinstance(error, HankelspanError) else str(error)


class InputError(HankelspanError, ValueError):
    """A file, a value or a combination of options cannot be used. The command line exits 2."""


class CapacityError(InputError):
    """Work does not fit in a worker's memory or on the store's disk.

    The run can be resumed with more. `memory_limit`, if known, is a worker's memory that would do.
    """

    memory_limit: str | None = None


class RunError(HankelspanError, RuntimeError):
    """A run could not finish; its finished work is kept. The command line exits 1."""


class DamageError(RunError):
    """Stored arrays are missing or do not match their checksum."""

    checkpoint: str | None = None

    @classmethod
    def of_checkpoint(cls, name: str) -> "DamageError":
        """Return the error for the damaged checkpoint `name`, which it records as `checkpoint`."""
        error = cls(f"The checkpoint {name} is missing or damaged: it fails its checksum.")
        error.checkpoint = name
        return error


@contextmanager
def input_errors(name: str) -> Iterator[None]:
    """Turn a failure to read the file `name` into an `InputError`."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None
