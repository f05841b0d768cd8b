"""What the parameters that several public functions share mean, said once."""

import inspect
from numbers import Integral
from typing import Any, TypeVar, get_args

from hankelspan.errors import InputError, option

T = TypeVar("T")

_SEQUENCES = "A path, a list of `Path`s, or an iterable of strings or of lists of symbols."
_SHARED = {
    "corpus": _SEQUENCES,
    "sequences": _SEQUENCES,
    "prefixes": _SEQUENCES,
    "examples": "Files, pairs (inputs, tags), or sentences of (input, tag) pairs.",
    "X": "An iterable of sequences, an array with a row for each, or a column of them.",
    "labels": "Each sequence's label.",
    "validation": "Data to choose settings on. Without it, a tenth is held out.",
    # what is counted, and how the basis is chosen
    "statistic": 'What the matrix counts: "string", "prefix", "suffix" or "substring".',
    "max_length": "The longest string that is counted. None lets held-out data choose.",
    "method": '"span" for ROW-SPAN, or one of its rivals.',
    "reducer": 'How ROW-SPAN reduces rows: "exact", "qr", "gauss" or "random".',
    "alpha": "Reduce only nodes with at least this many rows.",
    "gamma": "Reduce only nodes with at most this many rows.",
    "doubling": "Reduce a node only once its rows have doubled.",
    "size": "A rival method's length or count.",
    "seed": "Seeds every random choice: a whole number, a `Generator` or a `RandomState`.",
    # what is learned
    "kind": '"blend" suits text, "automaton" hidden states, and "window" is the spectral model of '
    'text. "auto" compares them.',
    "states": 'The number of states, or "auto" to let held-out data choose.',
    "refine": "Improve the automaton by Gibbs sampling.",
    "hmm": "Refine into a hidden Markov model.",
    "min_count": 'Read a symbol that occurs fewer times as "<unk>", and likewise any new one.',
    "vocabulary": "Keep only these symbols: a number of the most frequent, a list, or a file.",
    "frequent": "How many of the most frequent prefixes and suffixes to factor beside the basis. "
    "None is 2,000 for an automaton, and 0 for a window.",
    "tau": "The penalty's weight. None lets held-out data choose.",
    "epochs": "Passes over the data. None is the method's own number.",
    "order": "For convex and spectral taggers, k of the k-grams: 2 or 3.",
    "penalty": 'For convex taggers, the norm: "weighted" (the default), "nuclear" or "l2".',
    "basis": 'For convex taggers: "grams", or "hankel" to tie in shorter grams.',
    "false_alarms": "The share of normal sequences that may raise an alarm.",
    "normal": "In labelled data, the label of normal sequences, where that is not plain.",
    # how data is read
    "format": (
        'The files\' format, by default from their content and names. "tokens" also cuts given '
        "strings."
    ),
    "encoding": "The files' text encoding.",
    "column": "The column of symbols, or for a tagger of tags, in a table or a data frame.",
    "id_column": "The column that groups rows into sequences.",
    "time_column": "The column of times that orders the events of a case.",
    "time_format": "How the times are spelled, in the codes of `strptime`.",
    "verbatim": "Read data as it stands, where it would be refused as probably something else.",
    "label_column": "The column of labels, numbers or outputs.",
    "output_format": 'How an output that is a string splits: "tokens", the default, or "chars".',
    "input_column": "The column of a tagger's inputs.",
    "keep_blank": "Read a blank line as an empty sequence.",
    "padding": "The value that fills rows up, such as -1 or NaN. It is cut from both ends.",
    "lengths": "The sequences' lengths, where the data is one column of all their symbols.",
    # where it runs
    "store": "A folder for checkpoints, to resume from and reuse. By default, a temporary one.",
    "overwrite": "Discard a store that belongs to another run.",
    "cluster": "A `Cluster`, its kind, or a Dask client. By default the current client, or none.",
    "progress": "Show progress bars, with notes beside them and not as warnings.",
}


def described(target: T) -> T:
    """Add to a docstring's last lines, `name: meaning`, the shared parameters that they lack."""
    text, names = inspect.cleandoc(target.__doc__ or ""), list[str]()
    for name, parameter in inspect.signature(target).parameters.items():  # type: ignore[arg-type]
        if parameter.kind is parameter.VAR_KEYWORD:  # annotated Unpack[a TypedDict]
            names += get_args(parameter.annotation)[0].__annotations__
        names.append(name)
    lines = [f"{n}: {_SHARED[n]}" for n in names if n in _SHARED and f"\n{n}: " not in text]
    has_own = any(f"\n{name}: " in text for name in names)
    target.__doc__ = "\n".join([text, *[""] * (not has_own), *lines]).rstrip()
    return target


def whole_seed(seed: Any) -> Any:
    """A generator of NumPy's gives a number, and moves on. None stays."""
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
