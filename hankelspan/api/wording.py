"""Messages are written with the command line's flags; a Python caller reads parameters instead."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import fields
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import ParamSpec, TypeVar, get_args

from hankelspan import errors
from hankelspan.options import learning as o
from hankelspan.options.cluster import Cluster
from hankelspan.options.reading import Format, Reading, TaggedFormat
from hankelspan.options.training import RegressorMethod, TrainOptions

P = ParamSpec("P")
T = TypeVar("T")

_GROUPS = Reading, o.BasisOptions, o.LearnOptions, o.TaggerOptions, TrainOptions
_OTHERS = (
    "min_count",
    "validation",
    "store",
    "cluster",
    "count",
    "top",
    "solution",
    "targets",
    "threshold",
)
_NAMES = {
    **{field.name: f"Cluster.{field.name}" for field in fields(Cluster)},
    **{field.name: field.name for group in _GROUPS for field in fields(group)},
    **{name: name for name in _OTHERS},
    "directive": "Cluster.directives",
    **{name: name for name in ("anomalies", "prompt", "temperature")},
    "overwrite": "overwrite",
    "no_tls": "Cluster.tls=False",
}
_SWITCHES = "refine", "hmm", "doubling", "overwrite", "keep_blank", "verbatim"
_CHOICES = Format, TaggedFormat, o.Statistic, o.Method, o.TaggerMethod, o.Penalty, o.TableBasis
_WORDS = {
    word for choice in (*_CHOICES, o.Kind, o.Reducer, RegressorMethod) for word in get_args(choice)
}
_VALUE = "|".join([*_WORDS, "local|slurm|none", r"utf-[\w-]+|cp\d+|latin-1|[\d.]+[kMGT]i?B"])
_FLAG = (
    r"(?<![^\s(])--(?P<flag>[a-z][a-z-]*)(?![\w=/-]|\.\w)"
    rf"(?: (?:(?P<word>{_VALUE})|(?P<number>\d+(?:,\d{{3}})*))(?![\w/-]|\.\w))?"
)
_QUOTED = r"""(?<!\w)(?P<quote>['"`])(?:\\.|[^\\])*?(?:(?P=quote)|…)"""  # an excerpt may be cut

_arguments: ContextVar[tuple[object, ...]] = ContextVar("arguments", default=())


def naming_parameters(function: Callable[P, T]) -> Callable[P, T]:
    """Mark a way into the package: its errors, whichever process raised them, name parameters."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        token = _arguments.set((*_arguments.get(), *args, *kwargs.values()))
        try:
            return function(*args, **kwargs)
        except errors.HankelspanError as error:
            error._with_flags = with_flags(error)
            error.args = (with_parameters(error._with_flags),)
            raise
        finally:
            _arguments.reset(token)

    return call


def with_flags(error: errors.HankelspanError) -> str:
    return error._with_flags or str(error)


def with_parameters(message: str) -> str:
    """`--kind window` becomes `kind="window"`. What is quoted, or is a file's name, stays."""
    if "--" not in message:
        return message
    names = sorted({name for name in _file_names() if "--" in name}, key=len, reverse=True)
    return re.sub("|".join([*map(re.escape, names), _QUOTED, _FLAG]), _parameter, message)


def warn(note: str) -> None:
    errors.warn(with_parameters(note))


def _parameter(match: re.Match[str]) -> str:
    key = (match["flag"] or "").replace("-", "_")
    if key not in _NAMES:
        return match[0]
    if key in _SWITCHES:
        return f"{key}=True" + match[0].removeprefix(f"--{match['flag']}")
    if match["word"]:
        return f'{_NAMES[key]}="{match["word"]}"'
    return _NAMES[key] + (f"={match['number'].replace(',', '')}" if match["number"] else "")


def _file_names() -> Iterator[str]:
    """The paths that the calls under way were given, and what lies in those that are folders."""
    for argument in _arguments.get():
        listed = argument if isinstance(argument, list | tuple) else ()
        for path in (argument, *(item for item in listed if isinstance(item, PathLike))):
            if isinstance(path, str | PathLike):
                yield from (os.fspath(path), Path(path).name)
                with suppress(OSError, ValueError):
                    inside = Path(path).rglob("*--*") if os.fspath(path) else ()
                    yield from (file.name for file in inside)
