"""Document the parameters of public functions from the options' declarations, and read them."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple, TypeVar, get_args

from hankelspan.errors import InputError, option
from hankelspan.options.declaration import Option, from_keywords, select
from hankelspan.options.job import JobSpec
from hankelspan.options.reading import LABELLED_READING, Reading
from hankelspan.options.running import RunOptions

T = TypeVar("T")

_SEQUENCES = "A path, a list of `Path`s, or an iterable of strings or of lists of symbols."
_DATA = {
    "corpus": _SEQUENCES,
    "sequences": _SEQUENCES,
    "prefixes": _SEQUENCES,
    "examples": "Files, a data frame, pairs (sequence, label), or sequences beside `labels`.",
    "X": "An iterable of sequences, an array with a row for each, or a column of them.",
    "labels": "Each sequence's label.",
}
_SHARED = [*LABELLED_READING, *select(Reading, "input_column"), *select(RunOptions)]


def documented(*options: Iterable[Option] | JobSpec) -> Callable[[T], T]:
    """Return a decorator that adds a line `name: meaning` to a docstring for each parameter.

    Meanings come from `options`, and from those for reading and running. A line that the docstring
    already has is kept.
    """
    declared = [*_SHARED]
    for group in options:
        declared += [*group.reading, *group.options] if isinstance(group, JobSpec) else group
    meanings = _DATA | {each.name: each.meaning for each in declared}

    def decorate(target: T) -> T:
        """Append the parameters' lines to the docstring of `target`, and return it."""
        text, names = inspect.cleandoc(target.__doc__ or ""), parameter_names(target)
        written = [name for name in names if f"\n{name}: " in text]
        lines = [f"{n}: {meanings[n]}" for n in names if n in meanings and n not in written]
        target.__doc__ = (text + ("\n" if written else "\n\n") + "\n".join(lines)).rstrip()
        return target

    return decorate


def parameter_names(target: Any) -> list[str]:
    """Return the keywords that a callable takes, with those of a `**name: Unpack[TypedDict]`."""
    names = []
    for name, parameter in inspect.signature(target).parameters.items():
        if parameter.kind is not parameter.VAR_KEYWORD:
            names.append(name)
        elif unpacked := get_args(parameter.annotation):
            names += unpacked[0].__annotations__
    return names


def refuse_unknown(keywords: Iterable[str], options: Iterable[Option]) -> None:
    """Raise Python's usual `TypeError` for a keyword that is not one of `options`."""
    if unknown := set(keywords) - {each.name for each in options}:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")


class DataLayout(NamedTuple):
    """How a caller's data is laid out: the options for reading it, and the shape of its arrays."""

    reading: Reading
    padding: Any = None
    lengths: Any = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any], tagged: bool = False) -> "DataLayout":
        """Return the reading options, `padding` and `lengths` in `keywords`, as a `DataLayout`.

        Other keywords are ignored. `tagged` says that the symbols are a tagger's (input, tag)
        pairs.
        """
        reading = from_keywords(Reading, keywords, tagged=tagged)
        return cls(reading, keywords.get("padding"), keywords.get("lengths"))


def whole_seed(seed: Any) -> Any:
    """Return a seed as a whole number, drawing one from any of NumPy's generators. None stays."""
    if seed is None or isinstance(seed, Integral):
        return seed
    import numpy as np

    if isinstance(seed, np.random.RandomState):
        return int(seed.randint(2**31))
    if isinstance(seed, np.random.Generator | np.random.BitGenerator | np.random.SeedSequence):
        return int(np.random.default_rng(seed).integers(2**31))
    raise InputError(
        f"{option('seed')} is {seed!r}; give a whole number, a Generator or a RandomState."
    )
