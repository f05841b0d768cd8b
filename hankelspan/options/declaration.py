"""Declare an option once, with its help, section and bounds.

An option is a field of a dataclass that derives from `Options`. Its flag, its line in the Python
docstrings and its checks all come from that field.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from enum import StrEnum
from functools import cache
from numbers import Integral
from types import NoneType
from typing import (
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

from hankelspan.errors import InputError, option

INT32_MAX = 2**31 - 1


class Section(StrEnum):
    """The headings of `--help`, in order."""

    GENERAL = "Options"
    READING = "Reading files"
    RUNNING = "Running and resuming"
    SLURM = "With --cluster slurm"
    BASIS = "Choosing the basis"


class Flag(NamedTuple):
    """What is particular to an option's flag.

    `type` and `default` replace the field's, and `parse` turns the flag's value into the Python
    argument. A `negatable` switch also has a `--no-` form.
    """

    short: str | None = None
    metavar: str | None = None
    type: Any = None
    default: Any = MISSING
    parse: Callable[[Any], Any] | None = None
    negatable: bool = False


@dataclass(frozen=True)
class Declaration:
    """An option's help and section, the bounds of a whole number, and its flag if it has one."""

    help: str
    section: Section = Section.GENERAL
    least: int | None = None
    most: float = INT32_MAX
    flag: Flag | None = field(default_factory=Flag)


@dataclass(frozen=True)
class Option:
    """A declared field, with its name, type and default."""

    name: str
    type: Any
    default: Any
    declaration: Declaration

    @property
    def choices(self) -> tuple[str, ...]:
        """The allowed values if the type is a `Literal`, optional or not; otherwise ()."""
        parts = [self.type] if get_origin(self.type) is Literal else get_args(self.type)
        literals = [part for part in parts if part is not type(None)]
        if len(literals) == 1 and get_origin(literals[0]) is Literal:
            return get_args(literals[0])
        return ()

    @property
    def meaning(self) -> str:
        """The option's help for a Python docstring, with its choices if it has any."""
        if not self.choices:
            return self.declaration.help
        choices = ", ".join(f'"{choice}"' for choice in self.choices)
        return f"{self.declaration.help} One of {choices}."


def declare(default: Any, help: str, **details: Any) -> Any:
    """Return a dataclass field that is an option. `details` are fields of `Declaration`."""
    return field(default=default, metadata={"declaration": Declaration(help, **details)})


def declare_seed(default: int | None = 0) -> Any:
    """Return the dataclass field of a `seed` option, a whole number from 0 to 2³² - 1."""
    return declare(default, "Seeds every random choice.", least=0, most=2**32 - 1)


class Options:
    """Base of the frozen dataclasses that hold options. It checks their choices and bounds."""

    _prefix: ClassVar[str] = ""  # stands before an option's name in a Python caller's messages

    @classmethod
    def _declared(cls: Any) -> dict[str, Option]:
        """Return the options that the group declares, by name, in the order of its fields."""
        return _options_of(cls)

    def __post_init__(self) -> None:
        """Check each option against its declared choices or integer bounds."""
        for name, declared in self._declared().items():
            value, bounds = getattr(self, name), declared.declaration
            if value is None and NoneType in get_args(declared.type):
                continue
            if declared.choices:
                require_choice(self._prefix + name, value, declared.choices)
            elif bounds.least is not None:
                whole = require_whole(self._prefix + name, value, bounds.least, bounds.most)
                object.__setattr__(self, name, whole)


G = TypeVar("G", bound=Options)


@cache
def _options_of(group: Any) -> dict[str, Option]:
    """Return an `Options` class's declared options by name, cached as resolving types is slow."""
    types = get_type_hints(group)
    return {
        each.name: Option(each.name, types[each.name], each.default, each.metadata["declaration"])
        for each in fields(group)
        if "declaration" in each.metadata
    }


def from_keywords(group: type[G], keywords: Mapping[str, Any], **fixed: Any) -> G:
    """Instantiate the `Options` class `group` from the `keywords` that it declares.

    Other keywords are ignored. `fixed` sets further fields, and overrides `keywords`.
    """
    given = {name: keywords[name] for name in group._declared() if name in keywords}
    return group(**given | fixed)


def select(group: type[Options], *names: str, without: tuple[str, ...] = ()) -> list[Option]:
    """Return the `Option`s of the class `group` that `names` lists, or all, except `without`."""
    declared = group._declared()
    return [declared[name] for name in names or declared if name not in without]


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse a value of the option `name` that is not one of `choices`."""
    if value not in choices:
        raise InputError(f"{option(name)} is {value!r}; it must be one of {', '.join(choices)}.")


def require_whole(name: str, value: object, least: int, most: float = math.inf) -> int:
    """Return the option `name`'s value as an int; refuse any but an integer in [least, most]."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(
            f"{option(name)} is {value!r}; it must be a whole number, at least {least}."
        )
    if int(value) > most:
        raise InputError(f"{option(name)} is {value!r}; the limit is {most:,}.")
    return int(value)


def number_or_text(text: str) -> int | str:
    """Return a flag's text as an int if it is a whole number, and otherwise unchanged."""
    return int(text) if text.removeprefix("-").isdecimal() else text
