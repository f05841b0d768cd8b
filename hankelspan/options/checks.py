"""Checks that several groups of options share."""

from __future__ import annotations

from numbers import Integral
from typing import get_args

from hankelspan.errors import InputError, option


def check_choices(options: object, **choices: object) -> None:
    for name, literal in choices.items():
        value = getattr(options, name)
        if value is not None and value not in get_args(literal):
            known = ", ".join(get_args(literal))
            raise InputError(f"{option(name)} is {value!r}; it must be one of {known}.")


def check_whole(options: object, least: int, *names: str, most: int = 2**31 - 1) -> None:
    prefix = "Cluster." if type(options).__name__ == "Cluster" else ""
    for name in names:
        if (value := getattr(options, name)) is not None:
            object.__setattr__(options, name, require_whole(prefix + name, value, least, most))


def require_whole(name: str, value: object, least: int, most: float = 2**31 - 1) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        over = isinstance(value, Integral) and int(value) > most
        rule = f"the limit is {most:,}" if over else f"it must be a whole number, at least {least}"
        raise InputError(f"{option(name)} is {value!r}; {rule}.")
    return int(value)
