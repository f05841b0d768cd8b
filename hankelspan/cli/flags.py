"""Make a command's flags from the options' declarations."""

import inspect
import logging
from collections.abc import Callable, Iterable
from dataclasses import MISSING, replace
from functools import wraps
from typing import Annotated, Any, get_args

import typer

from hankelspan.cli.output import Terminal
from hankelspan.errors import flag_name
from hankelspan.notes import listening
from hankelspan.options.cluster import Cluster
from hankelspan.options.declaration import Flag, Option, Section, select
from hankelspan.options.job import Help

Command = Callable[..., None]
Keywords = dict[str, Any]

# Paths are strings, for `as_path`: typer's `Path` would spoil a URL.
_FILES = "Files or folders; - is standard input."
Corpora = Annotated[list[str], typer.Argument(metavar="CORPUS...", help=_FILES)]
Files = Annotated[list[str], typer.Argument(metavar="FILE...", help=_FILES)]
File = Annotated[str, typer.Argument(metavar="FILE", help="A file or folder; - is standard input.")]
ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A model file.")]
StorePath = Annotated[str, typer.Argument(metavar="STORE", help="A run's folder.")]
NewModel = Annotated[
    str, typer.Option("--model", "-m", metavar="PATH", help="The model file to write.")
]
Json = Annotated[bool, typer.Option("--json", help="Write JSON to standard output.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress, notes or summary.")]
DryRun = Annotated[
    bool,
    typer.Option(
        "--dry-run",
        help="Show the plan and any job script, and stop.",
        rich_help_panel=Section.RUNNING,
    ),
]


def command(
    help: Help, *groups: Iterable[Option], cluster: bool = False
) -> Callable[[Command], Command]:
    """Return a decorator that gives a command its help, `--quiet`, and a flag for each option.

    The command's parameter `keywords` gets the flags' values as the keywords of a public function;
    with `cluster`, those include `cluster` and `progress`. Notes go to standard error.
    """
    options = [each for group in groups for each in group if each.declaration.flag]
    cluster_options = [replace(each, name=f"Cluster.{each.name}") for each in select(Cluster)]
    flags = [*options, *cluster_options] if cluster else options

    def decorate(function: Command) -> Command:
        """Wrap `function` in a command with the signature and the help that typer reads."""
        parameters = dict(inspect.signature(function).parameters)
        takes_keywords = parameters.pop("keywords", None) is not None

        @wraps(function)
        def run(quiet: bool, **values: Any) -> None:
            """Call the command's function, with the option flags' values gathered in `keywords`.

            Its notes to the user are printed on the terminal, unless `quiet`.
            """
            keywords = {each.name: _take_value(each, values) for each in options}
            if cluster:
                settings = [_take_value(each, values) for each in cluster_options]
                keywords |= {"cluster": Cluster(*settings), "progress": not quiet}
            if takes_keywords:
                values["keywords"] = keywords
            logging.getLogger("hankelspan").setLevel(logging.ERROR if quiet else logging.NOTSET)
            with listening(Terminal(quiet, values.get("json", False))):
                function(**values)

        written = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters.values()]
        quiet = _keyword("quiet", Quiet, False)
        ordered = sorted([*written, *map(_parameter, flags), quiet], key=_section_number)
        signature = inspect.Signature(ordered)
        run.__signature__ = signature  # type: ignore[attr-defined]
        run.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
        examples = "\n".join(f"  hankelspan {example}" for example in help.examples)
        run.__doc__ = f"{help.text}\n\n\b\nExamples:\n{examples}"
        return run

    return decorate


def _parameter(option: Option) -> inspect.Parameter:
    """Return the parameter from which typer makes an option's flag."""
    flag, name = option.declaration.flag or Flag(), flag_name(option.name)
    names = [f"{name}/--no-{name[2:]}" if flag.negatable else name]
    if flag.short:
        names.append(flag.short)
    details = typer.Option(
        *names,
        help=option.declaration.help,
        metavar=flag.metavar,
        case_sensitive=not option.choices,
        rich_help_panel=option.declaration.section,
    )
    default = option.default if flag.default is MISSING else flag.default
    return _keyword(_identifier(option), Annotated[flag.type or option.type, details], default)


def _section_number(parameter: inspect.Parameter) -> int:
    """Return the rank of a parameter's section in `--help`."""
    section = get_args(parameter.annotation)[1].rich_help_panel
    return list(Section).index(section or Section.GENERAL)


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    """Return a keyword-only parameter."""
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _identifier(option: Option) -> str:
    """Return the name under which typer passes an option's value."""
    return flag_name(option.name)[2:].replace("-", "_")


def _take_value(option: Option, values: Keywords) -> Any:
    """Remove an option's value from typer's `values`, and return it as the Python argument.

    None becomes the option's default, and any other value goes through the flag's `parse`.
    """
    value, flag = values.pop(_identifier(option)), option.declaration.flag or Flag()
    if value is None:
        return option.default
    return flag.parse(value) if flag.parse else value
