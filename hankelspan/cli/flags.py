"""Flags that several commands share. A function's parameters make one group."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from hankelspan.options.learning import BasisOptions, Method, Reducer, Statistic

Command = Callable[..., None]

# Paths are strings, for `as_path`: typer's `Path` would spoil a URL.
Corpora = Annotated[
    list[str], Argument(metavar="CORPUS...", help="Files or folders; - is standard input.")
]
File = Annotated[str, Argument(metavar="FILE", help="A file or folder; - is standard input.")]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
StorePath = Annotated[str, Argument(metavar="STORE", help="A run's folder.")]
NewModel = Annotated[str, Option("--model", "-m", metavar="PATH", help="The model file to write.")]
Validation = Annotated[
    str | None,
    Option(metavar="PATH", help="Data to choose settings on. Without it, a tenth is held out."),
]
Store = Annotated[
    str | None, Option(metavar="PATH", help="A folder for checkpoints, to resume from and reuse.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a file, or another run's store.")]
Json = Annotated[bool, Option("--json", help="Write JSON to standard output.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress, notes or summary.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the plan and any job script, and stop.")]


def with_groups(**groups: Callable[..., object]) -> Callable[[Command], Command]:
    """Replace each named parameter of a command by the flags of the function that makes it."""

    def decorate(command: Command) -> Command:
        flags = {name: inspect.signature(make).parameters for name, make in groups.items()}

        @wraps(command)
        def run(**values: Any) -> None:
            made = {
                name: groups[name](**{key: values.pop(key) for key in own})
                for name, own in flags.items()
            }
            command(**values, **made)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        added = [parameter for group in flags.values() for parameter in group.values()]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in own + added]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def selection(
    statistic: Annotated[
        Statistic,
        Option(case_sensitive=False, help="Which strings are counted: whole ones, or their parts."),
    ] = "substring",
    max_length: Annotated[
        int | None,
        Option(
            "--max-length",
            "-T",
            help="The longest string counted. By default learn chooses, and basis takes 5.",
        ),
    ] = None,
    method: Annotated[Method, Option(help="span is exact; the others are its rivals.")] = "span",
    reducer: Annotated[Reducer, Option(help="How span finds the independent rows.")] = "exact",
    alpha: Annotated[
        int, Option(help="Reduce only nodes of the prefix tree with at least this many rows.")
    ] = 1,
    gamma: Annotated[
        int | None, Option(help="Reduce only nodes of the prefix tree with at most this many rows.")
    ] = None,
    doubling: Annotated[
        bool, Option("--doubling", help="Reduce a node only once its rows have doubled.")
    ] = False,
    size: Annotated[int | None, Option(help="A rival method's length or count.")] = None,
    seed: Annotated[int, Option(help="Seeds every random choice.")] = 0,
) -> BasisOptions:
    return BasisOptions(statistic, max_length, method, reducer, alpha, gamma, doubling, size, seed)
